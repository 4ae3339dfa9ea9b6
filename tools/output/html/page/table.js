// A table that is sorted by its headings, and shows more rows when it is asked to.
/* exported Table, bytesColumn, stackCell */

/** @template Row */
class Table {
  /** @param {string} id @param {number} [sortedBy] Without this column, the rows keep their order. @param {number} [firstRows] */
  constructor(id, sortedBy = -1, firstRows = 12) {
    this.id = id;
    this.sortedBy = sortedBy;
    this.isDescending = true;
    this.shownRows = firstRows;
  }

  /** @param {Column<Row>[]} columns @param {Row[]} rows */
  show(columns, rows) {
    const redraw = () => keepingFocus(() => this.show(columns, rows));
    const shown = this.sorted(columns[this.sortedBy], rows).slice(0, this.shownRows);
    const table = make("table", "",
      make("thead", "", make("tr", "", ...columns.map((column, i) => this.heading(column, i, redraw)))),
      make("tbody", "", ...shown.map((row) => make("tr", "", ...columns.map(({ title, key, cell, isText }) => {
        const element = make("td", isText ? "text" : "", cell ? cell(row) : String(key?.(row)));
        element.dataset.title = title;
        return element;
      })))));
    const more = button(`${this.id} more`, () => {
      this.shownRows *= 4;
      redraw();
    }, `Show more (${countText(shown.length)} of ${countText(rows.length)})`);
    // The button stays when its last rows are shown, so that it keeps the focus.
    const hasFocus = /** @type {HTMLElement | null} */ (document.activeElement)?.dataset.key === more.dataset.key;
    if (shown.length === rows.length) Object.assign(more, { textContent: "All rows are shown", ariaDisabled: "true" });
    byId(this.id).replaceChildren(...(rows.length > 0 ? [table] : []), ...(shown.length < rows.length || hasFocus ? [more] : []));
  }

  /** @param {Column<Row> | undefined} column @param {Row[]} rows @returns {Row[]} */
  sorted(column, rows) {
    const key = column?.key;
    if (!key) return rows;
    /** @param {number | string} one @param {number | string} other */
    const compare = (one, other) => (typeof one === "string" ? one.localeCompare(String(other), "en", { numeric: true }) : one - Number(other) || 0);
    return rows.toSorted((one, other) => (this.isDescending ? -1 : 1) * compare(key(one), key(other)));
  }

  /** @param {Column<Row>} column @param {number} index @param {() => void} redraw @returns {HTMLElement} */
  heading({ title, key, isText }, index, redraw) {
    const sort = () => {
      this.isDescending = index === this.sortedBy ? !this.isDescending : !isText;
      this.sortedBy = index;
      redraw();
    };
    const cell = make("th", isText ? "text" : "", key ? button(`${this.id} ${index}`, sort, title) : title);
    if (index === this.sortedBy) cell.ariaSort = this.isDescending ? "descending" : "ascending";
    return cell;
  }
}

/** @template Row @param {string} title @param {(row: Row) => number} key @param {boolean} [isExact] @returns {Column<Row>} */
function bytesColumn(title, key, isExact = true) {
  return { title, key, cell: (row) => bytesElement(key(row), isExact) };
}

/** @param {string} name @param {number} node @returns {HTMLElement} a site's name, which opens to show its stack */
function stackCell(name, node) {
  return make("details", "", make("summary", "", name), make("pre", "", stackOf(node).map(frameName).join("\n")));
}
