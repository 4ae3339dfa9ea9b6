// Splits a layer's blocks into the few groups by which the timeline is coloured: roles, modules or sites.
/* exported Groups */

class Groups {
  static mostColours = 8;

  /** @param {Layer} layer @param {string} by @param {(site: Site) => boolean} isSought Sites that are sought get the first colours. */
  constructor(layer, by, isSought) {
    this.layer = layer;
    const { roleNames } = /** @type {ReportData} */ (pageData.report);
    /** The last group holds whatever has no other. @type {string[]} */
    this.titles = roleNames;
    /** @type {(kind: Kind) => number} */
    this.groupOf = (kind) => (kind.role < 0 ? roleNames.length - 1 : kind.role);
    this.paddingGroup = by === "role" ? roleNames.indexOf("padding") : -1;
    /** @type {Map<number | string, number>} */
    this.ranks = new Map();
    if (by === "site") this.groupBySite(isSought);
    if (by === "module") this.groupByModule(roleNames);
    this.colours = this.titles.map((title, i) => (by === "role" ? title.replaceAll(" ", "-") : i === this.titles.length - 1 ? "padding" : `group-${i}`));
    this.samples = by === "role" ? layer.data.roles : by === "site" ? this.siteSamples() : [];
    this.sampleTimes = this.samples.map(([start]) => start);
  }

  /** @param {(site: Site) => boolean} isSought */
  groupBySite(isSought) {
    /** @param {Site} site */
    const size = (site) => Math.max(site.atPeak, site.live);
    const largest = this.layer.sites.slice(0, -1)
      .sort((one, other) => Number(isSought(other)) - Number(isSought(one)) || size(other) - size(one) || other.total - one.total)
      .slice(0, Groups.mostColours);
    this.ranks = new Map(largest.map((site, i) => [site.index, i]));
    this.titles = [...largest.map((site) => site.name), "other sites"];
    this.groupOf = (kind) => this.ranks.get(kind.site) ?? largest.length;
  }

  /** The numbered layers of a model, such as h.3.mlp and h.4.mlp, are one group. A recording does not say whose
   * gradient or optimizer state a block is, so those are groups of their own. @param {string[]} roleNames */
  groupByModule(roleNames) {
    const shared = ["gradients", "optimizer"];
    /** @param {Kind} kind @returns {string} */
    const nameOf = ({ role, module }) => (shared.includes(roleNames[role]) ? roleNames[role] : module ? pageData.texts[module].replace(/(?<=\.)\d+(?=\.|$)/g, "*") : "");
    const sizes = new Map(this.layer.stretches.flatMap((each) => each.kinds).map((kind) => [nameOf(kind), 0]));
    const { rows, blocks } = this.layer.momentAt(this.layer.data.peakTime, true);
    for (const block of blocks) {
      const name = nameOf(/** @type {Rows} */ (rows).kindOf(block));
      sizes.set(name, (sizes.get(name) ?? 0) + (rows?.sizes[block] ?? 0));
    }
    sizes.delete("");
    const largest = [...sizes].sort((one, other) => other[1] - one[1]).slice(0, Groups.mostColours).map(([name]) => name);
    this.ranks = new Map(largest.map((name, i) => [name, i]));
    // As in the report, the paths within the main model do without its class.
    const model = `${largest.find((name) => !shared.includes(name))?.split(".")[0]}.`;
    this.titles = [...largest.map((name) => (name.startsWith(model) ? name.slice(model.length) : name)), "other modules, or none"];
    this.groupOf = (kind) => this.ranks.get(nameOf(kind)) ?? largest.length;
  }

  /** @param {Rows} rows @returns {(events: number) => number[]} a function that gives each group's bytes after that many events.
   * It is quick if each count is near the one before. */
  follow(rows) {
    const groupOfKind = rows.kinds.map(this.groupOf);
    const bytes = this.titles.map(() => 0);
    let done = 0;
    /** @param {number} event @param {number} direction */
    const apply = (event, direction) => {
      const action = rows.eventBlocks[event];
      const [block, sign] = action < 0 ? [~action, -direction] : [action, direction];
      const padding = this.paddingGroup < 0 ? 0 : rows.paddings[block];
      bytes[groupOfKind[rows.kindIndices[block]]] += sign * (rows.sizes[block] - padding);
      if (padding !== 0) bytes[this.paddingGroup] += sign * padding;
    };
    return (events) => {
      while (done < events) apply(done++, 1);
      while (done > events) apply(--done, -1);
      return [...bytes];
    };
  }

  /** Without the blocks, a level is shared out as the nearest sample of the overview was.
   * @param {number} time @param {number} level @returns {number[] | undefined} */
  estimate(time, level) {
    const shares = this.samples[countUpTo(this.sampleTimes, time) - 1]?.slice(1) ?? [];
    const all = sum(shares);
    return all > 0 ? shares.map((bytes) => Math.round(bytes * level / all)) : undefined;
  }

  /** @returns {number[][]} for each snapshot of the overview, its start and each group's bytes */
  siteSamples() {
    const bySite = this.layer.sites.map(() => 0);
    const bytes = this.titles.map(() => 0);
    return this.layer.data.moments.map(([from, , , changes]) => {
      for (let i = 0; i < changes.length; i += 2) {
        bytes[this.ranks.get(changes[i]) ?? bytes.length - 1] += changes[i + 1] - bySite[changes[i]];
        bySite[changes[i]] = changes[i + 1];
      }
      return [from, ...bytes];
    });
  }
}
