// A flame graph whose frames are buttons. It is one stop for the Tab key, and the arrow keys move within it.
/* exported Flame */

class Flame {
  static rowHeight = 24;
  static narrowestShare = 0.002;

  constructor() {
    this.element = byId("flame");
    /** These two are nodes of the page's stacks, so that they outlast a change of moment. */
    this.widened = 0;
    this.current = 0;
    /** @type {Map<number, FlameNode>} */
    this.frames = new Map();
    /** @type {FlameNode[][]} */
    this.drawnRows = [];
    /** @type {FlameStyle | undefined} */
    this.style = undefined;
    this.element.addEventListener("keydown", (event) => this.type(event));
    this.element.addEventListener("pointerleave", () => this.explain(undefined));
  }

  /** @param {{node: number, width: number, figures: number[]}[]} stacks A frame has the sums of the stacks that pass through it.
   * @param {FlameStyle} style */
  show(stacks, style) {
    this.style = style;
    this.frames = new Map();
    for (const { node, width, figures } of stacks.filter((stack) => stack.width > 0)) {
      /** @type {FlameNode | undefined} */
      let parent;
      for (const id of [0, ...stackOf(node).reverse()]) {
        /** @type {FlameNode} */
        const frame = this.frames.get(id) ?? { id, name: id === 0 ? style.title : frameName(id), width: 0, figures: figures.map(() => 0), parent, children: [] };
        if (!this.frames.has(id)) parent?.children.push(frame);
        this.frames.set(id, frame);
        frame.width += width;
        figures.forEach((figure, i) => { frame.figures[i] += figure; });
        parent = frame;
      }
    }
    this.draw();
    this.explain(undefined);
  }

  draw() {
    this.drawnRows = [];
    /** @type {HTMLElement[]} */
    const buttons = [];
    const widest = this.frames.get(this.widened) ?? this.frames.get(0);
    /** @param {FlameNode} frame @param {number} row @param {number} left @param {number} share */
    const add = (frame, row, left, share) => {
      (this.drawnRows[row] ??= []).push(frame);
      buttons.push(this.buttonFor(frame, { top: `${row * Flame.rowHeight}px`, left: `${100 * left}%`, width: `${100 * share}%` }));
    };
    /** @param {FlameNode} frame @param {number} row @param {number} left @param {number} share */
    const addWithCallees = (frame, row, left, share) => {
      if (share < Flame.narrowestShare) return;
      add(frame, row, left, share);
      for (const child of frame.children.sort((one, other) => other.width - one.width)) {
        addWithCallees(child, row + 1, left, share * child.width / frame.width);
        left += share * child.width / frame.width;
      }
    };
    const callers = [];
    for (let frame = widest?.parent; frame; frame = frame.parent) callers.unshift(frame);
    callers.forEach((frame, row) => add(frame, row, 0, 1));
    if (widest) addWithCallees(widest, callers.length, 0, 1);
    const stop = buttons.find((each) => each.dataset.key === `frame ${this.current}`) ?? buttons[0];
    if (stop) stop.tabIndex = 0;
    this.element.style.height = `${this.drawnRows.length * Flame.rowHeight}px`;
    this.element.replaceChildren(...buttons);
  }

  /** @param {FlameNode} frame @param {Partial<CSSStyleDeclaration>} position @returns {HTMLElement} */
  buttonFor(frame, position) {
    const element = button(`frame ${frame.id}`, () => this.widen(frame.id), frame.name);
    Object.assign(element.style, position, { background: this.style?.colourOf(frame) });
    element.tabIndex = -1;
    element.ariaLabel = this.labelOf(frame);
    element.addEventListener("pointerenter", () => this.explain(frame));
    element.addEventListener("focus", () => {
      for (const other of this.element.querySelectorAll("button")) other.tabIndex = other === element ? 0 : -1;
      this.current = frame.id;
      this.explain(frame);
    });
    return element;
  }

  /** @param {FlameNode} frame @returns {string} */
  labelOf(frame) {
    return `${frame.name}: ${this.style?.describe(frame)}`;
  }

  /** @param {FlameNode | undefined} frame */
  explain(frame) {
    byId("frame").textContent = frame ? this.labelOf(frame) : this.frames.size > 0 ? `${this.style?.hint} Choose a frame to widen it.` : "";
  }

  /** @param {number} id */
  widen(id) {
    this.widened = id;
    keepingFocus(() => this.draw());
  }

  /** @param {KeyboardEvent} event */
  type(event) {
    const depth = this.drawnRows.findIndex((row) => row.some(({ id }) => id === this.current));
    const row = this.drawnRows[depth] ?? [];
    const at = row.findIndex(({ id }) => id === this.current);
    /** @type {Record<string, FlameNode | undefined>} */
    const targets = {
      ArrowLeft: row[at - 1], ArrowRight: row[at + 1], ArrowUp: row[at]?.parent, Home: row[0], End: row.at(-1), Escape: this.frames.get(0),
      ArrowDown: this.drawnRows[depth + 1]?.find(({ parent }) => parent === row[at]),
    };
    if (!(event.key in targets) || event.altKey) return;
    event.preventDefault();
    if (event.key === "Escape") this.widen(0);
    /** @type {HTMLElement | null} */ (this.element.querySelector(`[data-key="frame ${targets[event.key]?.id}"]`))?.focus();
  }
}
