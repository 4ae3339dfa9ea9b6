// What one layer held at any time. It is exact where the page has the blocks, and comes from a thinned overview elsewhere.
/* exported Layer */

class Layer {
  /** @param {LayerData} data @param {ProcessData} process @returns {Promise<Layer>} */
  static async load(data, process) {
    return new Layer(data, process, await Promise.all(data.rows.map((index, i) => Rows.load(index, process.stretches[i]))));
  }

  /** @param {LayerData} data @param {ProcessData} process @param {Rows[]} stretches */
  constructor(data, process, stretches) {
    this.data = data;
    this.name = data.name;
    this.title = data.title;
    this.process = process;
    this.stretches = stretches;
    this.overview = Levels.ofPoints(data.points);
    /** @type {Site[]} */
    this.sites = data.sites.map(([node, name, atPeak, total, count, live, rate], index) =>
      ({ index, node, name: pageData.texts[name], atPeak, total, count, live, rate }));
  }

  /** @param {number} from @param {number} [to] @returns {Rows | undefined} the rows that cover all of that time */
  rowsFor(from, to = from) {
    return this.stretches.find((rows) => rows.from <= from && to <= rows.to);
  }

  /** @param {number} from @param {number} [to] @returns {Levels} */
  lineFor(from, to = from) {
    return this.rowsFor(from, to)?.line ?? this.overview;
  }

  /** @param {number} time @returns {Figure} */
  at(time) {
    return { bytes: this.lineFor(time).at(time), isExact: this.rowsFor(time) !== undefined };
  }

  /** @param {number} from @param {number} to @returns {Extent} */
  extent(from, to) {
    return this.lineFor(from, to).extent(from, to);
  }

  /** @param {TimeWindow} window @returns {Peak} */
  peakIn({ spans, isWhole }) {
    const { peak, peakTime } = this.data;
    if (isWhole || spans.some(([from, to]) => from <= peakTime && peakTime <= to)) return { bytes: peak, time: peakTime, isExact: true };
    let highest = { bytes: 0, time: spans[0][0] };
    for (const [from, to] of spans) {
      const { high, time } = this.extent(from, to);
      if (high > highest.bytes) highest = { bytes: high, time };
    }
    return { ...highest, isExact: spans.every(([from, to]) => this.rowsFor(from, to)) };
  }

  /** @param {TimeWindow} window @returns {Site[] | undefined} the sites with the window's totals, if those are known */
  sitesIn({ spans, isWhole }) {
    if (isWhole) return this.sites;
    const [start, end] = [spans[0][0], spans[spans.length - 1][1]];
    const rows = this.rowsFor(start, end);
    if (!rows) return undefined;
    const live = this.momentAt(end).bytes;
    const sites = this.sites.map((site) => ({ ...site, total: 0, count: 0, live: live[site.index] }));
    for (const [from, to] of spans) {
      for (const block of rows.eventBlocks.subarray(rows.line.eventsBy(from - 1), rows.line.eventsBy(to))) {
        if (block < 0) continue;
        const site = sites[rows.kindOf(block).site];
        site.total += rows.sizes[block];
        site.count += 1;
      }
    }
    return sites;
  }

  /** @param {number} time @param {boolean} [isPeak] Of several levels within one nanosecond, a peak is the highest.
   * @returns {Moment} */
  momentAt(time, isPeak = false) {
    const rows = this.rowsFor(time);
    const blocks = rows?.liveAfter(isPeak ? rows.line.extent(time, time).events : rows.line.eventsBy(time)) ?? [];
    if (isPeak && time === this.data.peakTime) return { time, isExact: true, rows, blocks, bytes: this.sites.map((site) => site.atPeak) };
    const bytes = this.sites.map(() => 0);
    if (!rows) return this.nearestSnapshot(time, bytes);
    for (const block of blocks) bytes[rows.kindOf(block).site] += rows.sizes[block];
    return { time, isExact: true, rows, blocks, bytes };
  }

  /** The overview keeps the fullest instant of each short period. The result has that instant's time, and not the one asked for.
   * @param {number} time @param {number[]} bytes @returns {Moment} */
  nearestSnapshot(time, bytes) {
    const moment = { time, isExact: true, blocks: [], bytes };
    for (const [from, fullest, isExact, changes] of this.data.moments) {
      if (from > time) break;
      for (let i = 0; i < changes.length; i += 2) bytes[changes[i]] = changes[i + 1];
      Object.assign(moment, { time: fullest, isExact: isExact === 1 });
    }
    return moment;
  }
}
