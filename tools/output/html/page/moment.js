// What was live at the marked moment: as a flame graph, by site, and block by block.
/* exported MomentSections */

class MomentSections {
  /** @param {Address} address */
  constructor(address) {
    this.address = address;
    this.flame = new Flame();
    /** @type {Table<Site>} */
    this.sites = new Table("sites", 1);
    /** @type {Table<number>} */
    this.blocks = new Table("blocks", 1, 8);
    byId("to-peak").addEventListener("click", () => {
      address.adjust({ at: undefined });
      byId("chart").focus({ preventScroll: true });
    });
  }

  /** @param {View} view */
  show(view) {
    const { layer, moment } = view;
    byId("moment").hidden = byId("site-list").hidden = !layer;
    byId("block-list").hidden = !moment?.blocks.length;
    if (!layer || !moment) return;
    const span = view.window.to - view.window.from;
    const total = sum(moment.bytes);
    const peak = view.isPicked ? "" : view.window.isWhole ? "the peak, " : "the peak in view, ";
    byId("moment-title").replaceChildren(bytesElement(total, moment.isExact), ` ${layer.title} at ${peak}${secondsText(moment.time, span)}`);
    byId("moment-note").textContent = moment.time === view.time ? "" : `The page has no single blocks for ${secondsText(view.time, span)}. This is the fullest instant near it.`;
    byId("to-peak").hidden = !view.isPicked;
    showChoices("layers", view.layers, layer.name, (name) => this.address.adjust({ layer: name }));
    const search = this.address.text("search").trim().toLowerCase();
    this.flame.show(layer.sites.map((site) => ({ node: site.node, width: moment.bytes[site.index], figures: [] })), {
      title: `${bytesText(total)} ${layer.title}`,
      hint: "Your own lines are orange.",
      describe: ({ width }) => `${bytesText(width)}, ${(100 * width / total).toFixed(1)}%`,
      colourOf: ({ id, name }) => `var(--${search && name.toLowerCase().includes(search) ? "match" : pageData.nodes[id * 3 + 2] ? "own" : "library"})`,
    });
    this.showSites(view, layer, moment);
    if (moment.rows) this.showBlocks(view, layer, moment.rows, moment.blocks);
  }

  /** @param {View} view @param {Layer} layer @param {Moment} moment */
  showSites(view, layer, moment) {
    const inWindow = layer.sitesIn(view.window);
    const all = (inWindow ?? layer.sites).filter((site) => site.count + site.live + moment.bytes[site.index] > 0);
    const found = all.filter(view.isSought);
    const isZoomed = inWindow && !view.window.isWhole;
    byId("sites-note").textContent = `${found.length < all.length ? `${countText(found.length)} of ` : ""}${counted(all.length, "site")}, ${layer.title}.` +
      (view.window.isWhole ? "" : isZoomed ? " Totals are for the time in view." : " Totals are for the whole run.");
    this.sites.show([
      { title: "Site", isText: true, key: (site) => site.name, cell: (site) => stackCell(site.name, site.node) },
      bytesColumn(view.isPicked ? "At that moment" : "At the peak", (site) => moment.bytes[site.index], moment.isExact),
      bytesColumn("Total", (site) => site.total),
      { title: "Allocations", key: (site) => site.count, cell: (site) => countText(site.count) },
      bytesColumn(isZoomed ? "At the view's end" : "Live at the end", (site) => site.live),
      ...(all.some((site) => site.rate > 0) ? [{
        title: "Growing", key: (/** @type {Site} */ site) => site.rate,
        cell: (/** @type {Site} */ site) => (site.rate > 0 ? make("b", "bad", site.rate >= 10 ? `${bytesText(site.rate)}/s` : `${bytesText(site.rate * 3600)}/h`) : ""),
      }] : []),
    ], found);
  }

  /** @param {View} view @param {Layer} layer @param {Rows} rows @param {number[]} blocks */
  showBlocks({ process, window, isSought }, layer, rows, blocks) {
    const { roleNames } = /** @type {ReportData} */ (pageData.report);
    const isFound = layer.sites.map(isSought);
    const found = blocks.filter((block) => isFound[rows.kindOf(block).site]);
    byId("blocks-note").textContent = `${found.length < blocks.length ? `${countText(found.length)} of ` : ""}${counted(blocks.length, "block")}, ${layer.title}.`;
    /** @param {number} block */
    const purposeOf = (block) => [roleNames[rows.kindOf(block).role], rows.kindOf(block).module && pageData.texts[rows.kindOf(block).module]].filter(Boolean).join(", ");
    /** @param {number} block */
    const life = (block) => {
      const [taken, freed] = rows.lifeOf(block);
      const margin = Math.max(Math.round(((freed ?? process.to) - taken) / 4), ChartControls.shortestWindow);
      const span = Math.min(window.to - window.from, margin * 40);
      const zoom = button(`block ${block}`, () => {
        this.address.adjust({ from: taken - margin, to: (freed ?? process.to) + margin, at: this.address.number("at") ?? taken, colour: this.address.text("colour") || "site" });
        byId("chart").focus();
      }, `${secondsText(taken, span)} to ${freed === undefined ? "the end" : secondsText(freed, span)}`);
      zoom.className = "link";
      zoom.title = "Zoom to this block's life";
      return zoom;
    };
    this.blocks.show([
      { title: "Site", isText: true, key: (block) => layer.sites[rows.kindOf(block).site].name },
      bytesColumn("Size", (block) => rows.sizes[block]),
      ...(rows.kinds.some((kind) => kind.role >= 0) ? [{ title: "For", isText: true, key: purposeOf }] : []),
      { title: "Held", key: (block) => rows.takenBy[block], cell: life },
    ], found);
  }
}
