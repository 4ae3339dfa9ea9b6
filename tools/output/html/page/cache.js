// The layout of a cache at the marked moment.
/* exported CacheSection */

class CacheSection {
  static mostSegments = 500;
  static fewestLines = 8;
  static hint = "Each box is a segment. Green is in use, and yellow is idle. Point at a block to see its line.";

  constructor() {
    /** @type {Table<Segment>} */
    this.pins = new Table("pins", 1, 5);
    byId("segments").addEventListener("pointerover", ({ target }) => {
      byId("segment").textContent = /** @type {HTMLElement} */ (target).dataset.about ?? CacheSection.hint;
    });
    byId("segment").textContent = CacheSection.hint;
  }

  /** @param {View} view */
  show(view) {
    const [allocated, inUse] = ["allocated", "in_use"].map((name) => view.layers.find((layer) => layer.name === name));
    byId("cache").hidden = !allocated || !inUse || !allocated.stretches.some((rows) => rows.kinds.some((kind) => kind.isSegment));
    if (!allocated || !inUse || byId("cache").hidden) return;
    const [outer, inner] = [allocated, inUse].map((layer) => (layer === view.layer && view.moment ? view.moment : layer.momentAt(view.time)));
    const segments = segmentsOf(outer, inner);
    const pinned = view.place.hasCache ? segments.filter(isPinned) : [];
    byId("cache-title").textContent = `The cache at ${secondsText(view.time, view.window.to - view.window.from)}`;
    byId("cache-note").replaceChildren(...(outer.rows ? CacheSection.summary(segments) : ["The page has no single blocks for this moment."]));

    // The longest segment fills at most one line, and all of them fill a few.
    const lineBytes = segments.reduce((most, { size }) => Math.max(most, size), sum(segments.map(({ size }) => size)) / CacheSection.fewestLines);
    const drawn = new Set(segments.toSorted((one, other) => other.size - one.size).slice(0, CacheSection.mostSegments));
    const pools = Map.groupBy(segments, CacheSection.poolOf);
    byId("segments").replaceChildren(...[...pools].flatMap(([title, members]) => {
      const shown = members.filter((segment) => drawn.has(segment)).sort((one, other) => other.size - one.size);
      const picture = make("div", "pool", ...shown.map((segment) => CacheSection.picture(segment, lineBytes, pinned.includes(segment), inUse)));
      Object.assign(picture, { role: "img", ariaLabel: `The segments of ${title}` });
      const rest = members.length - shown.length;
      return [make("h3", "", title, ...(pools.size > 1 ? [": ", ...CacheSection.summary(members)] : ["."]), rest > 0 ? ` The smallest ${countText(rest)} are not drawn.` : ""), picture];
    }));
    const pins = sum(pinned.map(({ blocks }) => blocks.length));
    byId("pins-note").textContent = pinned.length === 0 ? ""
      : `${counted(pins, "block")} in red: the cache cannot give back ${bytesText(sum(pinned.map(({ size, used }) => size - used)))} that is idle around ${pins === 1 ? "it" : "them"}.`;
    this.pins.show([
      { title: "Pinned by", isText: true, key: ({ blocks }) => [...new Set(blocks.map(({ kind }) => inUse.sites[kind.site].name))].join("; ") },
      bytesColumn("Idle", ({ size, used }) => size - used),
      bytesColumn("In use", ({ used }) => used),
      bytesColumn("Segment", ({ size }) => size),
    ], pinned);
  }

  /** @param {Segment} segment @returns {string} */
  static poolOf({ kind }) {
    return (kind.stream === 0 ? "Default stream" : `Stream ${kind.stream}`) + (kind.capture === 0 ? "" : `, pool of graph ${kind.capture}`);
  }

  /** @param {Segment[]} segments @returns {(string | Node)[]} */
  static summary(segments) {
    const [size, used] = [sum(segments.map((each) => each.size)), sum(segments.map((each) => each.used))];
    return [bytesElement(size), ` in ${counted(segments.length, "segment")}, with `, bytesElement(used), " in use and ", bytesElement(size - used), " idle."];
  }

  /** Neighbours that are too small to be seen are drawn as one.
   * @param {Segment} segment @param {number} lineBytes @param {boolean} isPicked @param {Layer} inUse @returns {HTMLElement} */
  static picture(segment, lineBytes, isPicked, inUse) {
    const finest = lineBytes / 400;
    /** @type {(SegmentBlock & {count: number, end: number})[]} */
    const runs = [];
    for (const block of segment.blocks) {
      const last = runs.at(-1);
      if (last && block.offset + block.size - last.offset < finest) Object.assign(last, { count: last.count + 1, size: last.size + block.size, end: block.offset + block.size });
      else runs.push({ ...block, count: 1, end: block.offset + block.size });
    }
    const picture = make("div", isPicked ? "segment pinned" : "segment", ...runs.map(({ kind, offset, size, count, end }) => {
      const block = make("i", "");
      Object.assign(block.style, { left: `min(${100 * offset / segment.size}%, 100% - 2px)`, width: `${100 * (end - offset) / segment.size}%` });
      block.dataset.about = count > 1 ? `${counted(count, "small block")} with ${bytesText(size)}` : `A block of ${bytesText(size)} at ${inUse.sites[kind.site].name}`;
      return block;
    }));
    picture.style.width = `${100 * segment.size / lineBytes}%`;
    picture.dataset.about = `A segment of ${bytesText(segment.size)} with ${counted(segment.blocks.length, "block")} and ${bytesText(segment.size - segment.used)} idle`;
    return picture;
  }
}
