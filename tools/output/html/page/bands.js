// Draws one layer as a pile of coloured groups, and as single blocks once those are few enough to be told apart.
/* exported Bands */

class Bands {
  static mostBlocks = 6000;
  static thinnestBlock = 3;

  /** @param {Groups} groups @param {number} from @param {number} to */
  constructor(groups, from, to) {
    this.groups = groups;
    this.layer = groups.layer;
    this.followers = new Map(this.layer.stretches.map((rows) => [rows, groups.follow(rows)]));
    const rows = this.rows = this.layer.rowsFor(from, to);
    const blocks = rows?.liveAfter(rows.line.eventsBy(from - 1), rows.line.eventsBy(to)) ?? [];
    const groupOfKind = rows?.kinds.map(groups.groupOf) ?? [];
    /** Within its group, an older block lies lower. */
    this.pile = rows && blocks.length <= Bands.mostBlocks
      ? blocks.map((block) => ({ block, group: groupOfKind[rows.kindIndices[block]] })).sort((one, other) => one.group - other.group)
      : [];
  }

  /** @param {number} from @param {number} to @param {boolean} isPeak chooses the fullest instant, and not the last.
   * @returns {{bytes: number[] | undefined, isExact: boolean}} */
  split(from, to, isPeak) {
    const rows = this.layer.rowsFor(from, to);
    const line = this.layer.lineFor(from, to);
    const events = isPeak ? line.extent(from, to).events : line.eventsBy(to);
    const follower = rows && this.followers.get(rows);
    return { bytes: follower ? follower(events) : this.groups.estimate(to, line.levels[events]), isExact: follower !== undefined };
  }

  /** @returns {Series[]} */
  series() {
    const { titles, colours, groupOf, paddingGroup } = this.groups;
    const used = new Set(this.layer.stretches.flatMap((rows) => rows.kinds.map(groupOf)));
    if (this.layer.stretches.some((rows) => rows.paddings.some(Boolean))) used.add(paddingGroup);
    return titles.flatMap((title, group) => (this.rows && !used.has(group) ? [] : {
      name: title, title, colour: colours[group], canHide: false,
      at: (time) => {
        const { bytes, isExact } = this.split(time, time, false);
        return bytes && { bytes: bytes[group], isExact };
      },
    }));
  }

  /** Calls a function for each block that is live after some events, with the levels between which it is drawn.
   * @param {number} events @param {(block: number, low: number, high: number) => void} visit */
  visitPile(events, visit) {
    const { rows } = this;
    if (!rows || this.pile.length === 0) return;
    let level = 0;
    const floors = this.followers.get(rows)?.(events).map((bytes) => (level += bytes) - bytes) ?? [];
    for (const { block, group } of this.pile) {
      if (rows.takenBy[block] >= events || rows.freedBy[block] < events) continue;
      const low = floors[group];
      floors[group] += rows.sizes[block] - (this.groups.paddingGroup < 0 ? 0 : rows.paddings[block]);
      visit(block, low, floors[group]);
    }
  }

  /** @param {Canvas} canvas @param {PlotArea} area */
  paint(canvas, area) {
    const columns = area.columns();
    const splits = columns.map(([from, to]) => this.split(from, to, true).bytes ?? []);
    // The highest group is drawn first, down to the floor, and each lower one covers a part of it.
    for (let group = this.groups.titles.length - 1; group >= 0; --group) {
      area.fillUnder(canvas, splits.map((bytes) => sum(bytes.slice(0, group + 1))), colour(this.groups.colours[group]));
    }
    if (this.pile.length === 0) return;
    const events = columns.map(([from, to]) => this.layer.extent(from, to).events);
    canvas.fillStyle = `${colour("card")}a0`;
    for (let first = 0, next = 1; first < events.length; first = next++) {
      while (events[next] === events[first]) ++next;
      this.visitPile(events[first], (_, low, high) => {
        if (area.y(low) - area.y(high) >= Bands.thinnestBlock) canvas.fillRect(PlotArea.left + first, area.y(high), next - first, 0.75);
      });
    }
  }

  /** @param {number} time @param {number} level @param {PlotArea} area @returns {string[]} a phrase on the block at that place, if there is one */
  describe(time, level, area) {
    const { rows } = this;
    /** @type {string[]} */
    const phrases = [];
    this.visitPile(rows?.line.eventsBy(time) ?? 0, (block, low, high) => {
      if (!rows || level < low || level >= high) return;
      const [taken, freed] = rows.lifeOf(block).map((end) => (end === undefined ? "the end" : secondsText(end, area.to - area.from)));
      phrases.push(`A block of ${bytesText(rows.sizes[block])}, held from ${taken} to ${freed}, at ${this.layer.sites[rows.kindOf(block).site].name}`);
    });
    return phrases;
  }
}
