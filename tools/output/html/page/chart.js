// A chart of memory over time, with its axes and its legend. uPlot draws the axes, and the content paints the rest.
/* exported Chart */

class Chart {
  /** @param {Address} address */
  constructor(address) {
    this.address = address;
    this.element = byId("chart");
    /** @type {ChartContent | undefined} */
    this.content = undefined;
    /** @type {PlotArea | undefined} */
    this.area = undefined;
    /** @type {import("uplot") | undefined} */
    this.plot = undefined;
    /** @type {{x: number, y: number} | undefined} */
    this.pointer = undefined;
    /** @type {ChartContent | undefined} */
    this.legendContent = undefined;
    new ChartControls(this);
    let width = this.element.clientWidth;
    addEventListener("resize", () => {
      if (this.content && this.element.clientWidth !== width) this.show(this.content);
      width = this.element.clientWidth;
    });
  }

  /** @returns {import("uplot").Axis[]} of seconds and of bytes */
  static axes() {
    const axis = { stroke: colour("faint"), font: "12px system-ui, sans-serif", grid: { stroke: colour("grid"), width: 1 }, ticks: { show: false } };
    return [
      { ...axis, size: PlotArea.bottom, space: 100, values: (_, ticks) => ticks.map((tick) => `${Number(tick.toFixed(9))} s`) },
      { ...axis, size: PlotArea.left, incrs: Array.from({ length: 60 }, (_, power) => 2 ** power), values: (_, ticks) => ticks.map(Chart.tickText) },
    ];
  }

  /** @param {number} bytes @returns {string} */
  static tickText(bytes) {
    const power = Math.floor(Math.log2(Math.max(bytes, 1)) / 10);
    return `${Number((bytes / 1024 ** power).toFixed(2))} ${bytesText(bytes).split(" ")[1]}`;
  }

  /** @param {ChartContent} content */
  show(content) {
    const area = new PlotArea(content, this.element.clientWidth);
    Object.assign(this, { content, area });
    this.plot?.destroy();
    this.element.style.height = `${area.floor + PlotArea.bottom}px`;
    this.plot = new uPlot({
      width: this.element.clientWidth,
      height: area.floor + PlotArea.bottom,
      padding: [area.top, PlotArea.right, 0, 0],
      scales: { x: { time: false }, y: { range: [0, area.ceiling] } },
      axes: Chart.axes(),
      cursor: { show: false },
      legend: { show: false },
      series: [{}, { points: { show: false }, paths: () => null }],
      hooks: { draw: [({ ctx }) => Chart.paint(ctx, area, content)] },
    }, [[area.from / 1e9, area.to / 1e9], [0, 0]], this.element);

    const [first, last] = content.limits;
    Object.assign(this.element, { ariaValueMin: first / 1e9, ariaValueMax: last / 1e9, ariaValueNow: content.marked / 1e9 });
    this.element.ariaValueText = [secondsText(content.marked, area.to - area.from), ...content.series.flatMap(({ title, at }) => {
      const figure = at(content.marked);
      return figure ? `${title} ${bytesText(figure.bytes)}` : [];
    })].join(", ");
    this.showLegend();
  }

  /** @param {Canvas} canvas @param {PlotArea} area @param {ChartContent} content */
  static paint(canvas, area, content) {
    canvas.save();
    canvas.scale(devicePixelRatio, devicePixelRatio);
    canvas.clip(new Path2D(`M${PlotArea.left} 0h${area.width}V${area.floor + 6}H${PlotArea.left}z`));
    Object.assign(canvas, { font: "11px system-ui, sans-serif", textAlign: "left", textBaseline: "middle", lineWidth: 1 });
    content.paint(canvas, area);
    if (area.shows(content.marked)) area.drawRule(canvas, content.marked, colour("text"), [3, 3]);
    canvas.restore();
  }

  /** The legend gives the figures under the pointer, or else those of the marked moment. */
  showLegend() {
    const { content, area, pointer } = this;
    if (!content || !area) return;
    const time = pointer ? area.timeAt(pointer.x) : content.marked;
    byId("legend-time").textContent = secondsText(time, area.to - area.from);
    byId("legend-time").setAttribute("value", String(time));
    byId("pointed").textContent = content.describe(time, area, pointer && area.bytesAt(pointer.y));
    // The buttons stay while the pointer moves, so that none loses a click or the focus.
    if (this.legendContent !== content) byId("legend").replaceChildren(...content.series.map((series) => this.legendEntry(series)));
    this.legendContent = content;
    content.series.forEach((series, i) => {
      const figure = series.at(time);
      byId("legend").children[i].lastElementChild?.replaceChildren(figure ? bytesElement(figure.bytes, figure.isExact) : "unknown");
    });
  }

  /** @param {Series} series @returns {HTMLElement} */
  legendEntry({ name, title, colour: colourName, canHide }) {
    const content = [swatch(colourName), make("span", "name", title), make("b", "")];
    const hidden = this.address.text("hide").split(",").filter(Boolean);
    const toggled = hidden.includes(name) ? hidden.filter((other) => other !== name) : [...hidden, name];
    const entry = canHide ? button(`legend ${name}`, () => this.address.adjust({ hide: toggled.join(",") }), ...content) : make("span", "", ...content);
    if (canHide) entry.ariaPressed = String(!hidden.includes(name));
    entry.dataset.series = name;
    return entry;
  }

  /** @param {Address} address @param {string} name @returns {boolean} */
  static isShown(address, name) {
    return !address.text("hide").split(",").includes(name);
  }
}
