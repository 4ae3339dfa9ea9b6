// The sentences of a report: its verdict and advice, each with a link to its evidence, and its further findings.
/* exported linkTo, cardElement, findingElements */

/** @param {Choices} choices @param {string} key See keepingFocus(). @param {string} text @param {() => void} follow @returns {HTMLElement} */
function linkTo(choices, key, text, follow) {
  const link = make("a", "", text);
  link.setAttribute("href", `#${Address.merged(choices)}`);
  link.dataset.key = key;
  link.addEventListener("click", (event) => {
    // With these keys, the browser opens the address in a tab or window of its own.
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    follow();
  });
  return link;
}

/** @param {Card} card @param {(card: Card) => void} showEvidence @returns {HTMLElement} */
function cardElement(card, showEvidence) {
  const [headline, ...rest] = card.text.split("\n").map((line) => line.trim());
  return make("div", `card ${card.tone}-card`, make("p", "headline", headline),
    make("p", "", rest.join("\n"), rest.length > 0 ? " " : "", linkTo(card.view, `card ${headline}`, card.link, () => showEvidence(card))));
}

/** @param {string} text in paragraphs, each of which begins with its heading @returns {HTMLElement[]} */
function findingElements(text) {
  return text.split("\n\n").map((paragraph) => paragraph.replace(/^\n+/, "").trimEnd()).filter(Boolean).map((paragraph) => {
    const [heading, ...lines] = paragraph.split("\n");
    return make("div", "finding", make("h3", "", heading), make("pre", "", lines.join("\n")));
  });
}
