// The options of `memtally fit`, against a card whose size the reader sets.
/* exported FitSection */

class FitSection {
  static gibibyte = 2 ** 30;

  /** @param {Address} address */
  constructor(address) {
    this.address = address;
    this.field = /** @type {HTMLInputElement} */ (byId("card"));
    /** @type {Table<FitOption>} */
    this.table = new Table("options");
    this.field.addEventListener("input", () => address.adjust({ card: this.field.value }));
  }

  /** Between its two bounds, only a replay at that very size is certain.
   * @param {FitOption} option @param {number} card @returns {[string, string]} the answer and its tone */
  static answer({ failsBelow, likelyFrom, certainFrom }, card) {
    if (card < failsBelow) return ["No", "bad"];
    if (card >= (certainFrom ?? Infinity)) return ["Yes", "good"];
    return card >= (likelyFrom ?? Infinity) ? ["Likely", "good"] : ["Unknown", ""];
  }

  /** A comma is a decimal mark, unless three digits follow it, when it may as well group thousands.
   * @param {string} text @returns {number} 0 if the text is no clear size */
  static bytesIn(text) {
    const number = /^\s*(\d*\.?\d+\.?|\d+,\d{0,2})\s*(GiB)?\s*$/i.exec(text)?.[1] ?? "";
    return Math.floor(Number(number.replace(",", ".")) * FitSection.gibibyte) || 0;
  }

  /** @param {PlaceData} place */
  show({ fit, capacity }) {
    byId("fit").hidden = !fit;
    if (!fit) return;
    const typed = this.address.text("card");
    const card = typed.trim() === "" ? capacity : FitSection.bytesIn(typed);
    const isUnclear = card === 0 && typed.trim() !== "";
    if (document.activeElement !== this.field) this.field.value = typed;
    this.field.ariaInvalid = String(isUnclear);
    this.field.placeholder = capacity > 0 ? (capacity / FitSection.gibibyte).toFixed(1) : "";
    const answers = new Map(fit.options.map((option) => [option, FitSection.answer(option, card)]));
    const scale = Math.max(card, ...fit.options.map(({ needs }) => needs));
    /** @type {Column<FitOption>[]} */
    const ofCache = [bytesColumn("Reserve on an endless card", (option) => option.reserve), bytesColumn("Smallest cache", (option) => option.smallestCache)];
    /** @type {Column<FitOption>} */
    const verdict = {
      title: `Fits ${bytesText(card)}`,
      cell(option) {
        const [answer, tone] = FitSection.answer(option, card);
        return make("div", "answer", meter(option.needs / scale, tone || "footprint"), make("b", tone, answer));
      },
    };
    this.table.show([
      { title: "Setting", isText: true, key: (option) => option.setting },
      ...(fit.hasCache ? ofCache : []),
      bytesColumn("Smallest card", (option) => option.needs, !fit.estimated),
      ...(card > 0 ? [verdict] : []),
    ], fit.options);
    byId("need").textContent = `It ${fit.need}.`;
    const isClose = [...answers.values()].some(([answer]) => answer === "Likely");
    byId("fit-notes").replaceChildren(...[
      ...(isUnclear ? ["Type the card's size in GiB, as a number such as 24 or 22.5."] : []),
      ...(isClose ? [`"Likely" means that the cache would have to give segments back. To replay this very size, run: memtally fit --card ${card} FILE`] : []),
      ...fit.notes,
    ].map((note) => make("li", "", note)));
  }
}
