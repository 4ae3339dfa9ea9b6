// Zooming and picking a moment in a chart, by pointer, by keyboard and by buttons.
/* exported ChartControls */

class ChartControls {
  static shortestDrag = 5;
  static shortestWindow = 100;

  /** @param {Chart} chart */
  constructor(chart) {
    this.chart = chart;
    this.address = chart.address;
    /** @type {number | undefined} */
    this.pressedAt = undefined;
    this.hasDragged = false;
    /** @type {number | undefined} A double-click begins with a click, whose pick it takes back. */
    this.pickBeforeClick = undefined;

    const { element } = chart;
    element.addEventListener("pointerdown", (event) => this.press(event));
    element.addEventListener("pointermove", (event) => this.move(event));
    element.addEventListener("pointerup", (event) => this.release(event));
    for (const type of ["pointerleave", "pointercancel"]) element.addEventListener(type, () => this.leave());
    element.addEventListener("click", (event) => this.click(event));
    element.addEventListener("keydown", (event) => this.type(event));
    byId("zoom-in").addEventListener("click", () => this.zoomBy(1 / 3));
    byId("zoom-out").addEventListener("click", () => this.zoomBy(3));
    byId("zoom-all").addEventListener("click", () => this.address.adjust(this.wholeRun()));
  }

  /** The chart is hidden while it has no content, and so gets no events. */
  get content() {
    return /** @type {ChartContent} */ (this.chart.content);
  }

  get area() {
    return /** @type {PlotArea} */ (this.chart.area);
  }

  /** @param {MouseEvent} event @returns {{x: number, y: number}} */
  positionOf(event) {
    const { left, top } = this.chart.element.getBoundingClientRect();
    return { x: clamp(event.clientX - left, PlotArea.left, PlotArea.left + this.area.width), y: event.clientY - top };
  }

  /** @param {PointerEvent} event */
  press(event) {
    this.hasDragged = false;
    if (event.button !== 0 || event.ctrlKey) return;
    this.pressedAt = this.positionOf(event).x;
    this.chart.element.setPointerCapture(event.pointerId);
  }

  /** @param {PointerEvent} event */
  move(event) {
    const { x } = this.chart.pointer = this.positionOf(event);
    const start = this.pressedAt ?? x;
    this.hasDragged ||= Math.abs(x - start) >= ChartControls.shortestDrag;
    Object.assign(byId("cursor").style, { display: "block", left: `${Math.min(start, x)}px`, width: `${Math.abs(x - start)}px` });
    this.chart.showLegend();
  }

  /** @param {PointerEvent} event */
  release(event) {
    const start = this.pressedAt;
    this.pressedAt = undefined;
    if (start === undefined || !this.hasDragged) return;
    const [one, other] = [start, this.positionOf(event).x].map((x) => this.area.timeAt(x));
    this.leave();
    if (Math.abs(one - other) >= ChartControls.shortestWindow) this.address.adjust({ from: Math.min(one, other), to: Math.max(one, other) });
  }

  leave() {
    this.pressedAt = this.chart.pointer = undefined;
    byId("cursor").style.display = "none";
    this.chart.showLegend();
  }

  /** @param {MouseEvent} event */
  click(event) {
    if (this.hasDragged || event.ctrlKey) return;
    if (event.detail > 1) {
      this.address.adjust({ at: this.pickBeforeClick, ...this.wholeRun() });
      return;
    }
    this.pickBeforeClick = this.address.number("at");
    this.address.adjust({ at: this.area.timeAt(this.chart.pointer?.x ?? this.positionOf(event).x) });
  }

  /** @param {KeyboardEvent} event */
  type(event) {
    const { from, to, marked, neighbour } = this.content;
    const stride = Math.max((to - from) / (event.shiftKey ? 10 : 100), 1);
    /** @type {Record<string, (() => void) | undefined>} */
    const actions = {
      "ArrowLeft": () => this.moveTo(marked - stride),
      "ArrowRight": () => this.moveTo(marked + stride),
      "ArrowUp": () => this.zoomBy(1 / 2),
      "ArrowDown": () => this.zoomBy(2),
      "+": () => this.zoomBy(1 / 2),
      "-": () => this.zoomBy(2),
      ",": () => this.moveTo(neighbour(marked, -1)),
      ".": () => this.moveTo(neighbour(marked, 1)),
      "Home": () => this.moveTo(from),
      "End": () => this.moveTo(to),
      "Escape": () => this.address.adjust({ at: undefined, ...this.wholeRun() }),
    };
    const action = actions[event.key];
    if (!action || event.ctrlKey || event.altKey || event.metaKey) return;
    event.preventDefault();
    this.leave();
    action();
  }

  /** @returns {Choices} */
  wholeRun() {
    const [from, to] = this.content.limits;
    return { from, to };
  }

  /** @param {number} middle @param {number} length @returns {Choices} a window that is moved to lie within the run */
  around(middle, length) {
    const [first, last] = this.content.limits;
    const span = Math.round(Math.min(Math.max(length, ChartControls.shortestWindow), last - first));
    const from = clamp(Math.round(middle - span / 2), first, last - span);
    return { from, to: from + span };
  }

  /** The window follows a moment that leaves it. @param {number} time */
  moveTo(time) {
    const { from, to, limits } = this.content;
    const at = clamp(Math.round(time), ...limits);
    this.address.adjust({ at, ...(this.area.shows(at) ? {} : this.around(at, to - from)) });
  }

  /** @param {number} factor by which the window's length changes */
  zoomBy(factor) {
    const { from, to, marked } = this.content;
    this.address.adjust(this.around(this.area.shows(marked) ? marked : (from + to) / 2, (to - from) * factor));
  }
}
