// The table of sites.
/* exported SiteTable */

class SiteTable {
  static page = 15;

  constructor() {
    this.column = 1;
    this.descending = true;
    this.shown = SiteTable.page;
    this.redraw = () => {};
    byId("more").addEventListener("click", () => {
      this.shown *= 4;
      this.redraw();
    });
  }

  /** @param {Layer} layer @param {Snapshot} snapshot @param {string} search in lower case */
  draw(layer, snapshot, search) {
    this.redraw = () => this.draw(layer, snapshot, search);
    const sites = layer.sites ?? [];
    /** @type {[string, (value: number) => string][]} */
    const columns = [["Site", String], [snapshot.isPeak ? "At the peak" : `At ${secondsText(snapshot.time)}`, bytesText], ["Total", bytesText],
                     ["Allocations", countText], ["Live at the end", bytesText], ["Growing", (rate) => (rate > 0 ? `${bytesText(rate)}/s` : "")]];
    const rows = sites.map(([node, location, , , total, count, live, rate], i) => ({
      location: job.texts[location],
      stack: stackOf(node).map((id) => job.texts[job.nodes[id * 3 + 1]]).join("\n"),
      figures: [0, snapshot.bytes[i], total, count, live, rate],
    })).filter((row) => `${row.location}\n${row.stack}`.toLowerCase().includes(search));
    rows.sort((one, other) => (this.descending ? -1 : 1) * (this.column === 0
      ? one.location.localeCompare(other.location, "en", { numeric: true })
      : one.figures[this.column] - other.figures[this.column]));

    const table = /** @type {HTMLTableElement} */ (byId("sites"));
    table.rows[0].replaceChildren(...columns.map(([title], column) => this.heading(title, column)));
    table.tBodies[0].replaceChildren(...rows.slice(0, this.shown).map((row) => make("tr", "",
      make("td", "", make("details", "", make("summary", "", row.location), make("pre", "", row.stack))),
      ...columns.slice(1).map(([title, format], i) => make("td", title === "Growing" ? "growing" : "", format(row.figures[i + 1]))))));
    byId("found").textContent = `${search ? `${countText(rows.length)} of ` : ""}${countText(sites.length)}, ${layer.title}`;
    byId("more").hidden = rows.length <= this.shown;
  }

  /** @param {string} title @param {number} column @returns {HTMLElement} */
  heading(title, column) {
    const cell = make("th", "", make("button", "", title));
    if (column === this.column) cell.setAttribute("aria-sort", this.descending ? "descending" : "ascending");
    cell.addEventListener("click", () => {
      this.descending = column === this.column ? !this.descending : column !== 0;
      this.column = column;
      this.redraw();
    });
    return cell;
  }
}
