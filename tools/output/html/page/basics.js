// What all parts of the page use. Text from a recording only ever goes into textContent, an attribute or a canvas.
/* exported pageData, byId, make, button, keepingFocus, showChoices, colour, swatch, meter, bytesText, bytesElement,
   secondsText, countText, counted, stackOf, frameName, countUpTo, sum, clamp */

/** @param {string} id @returns {HTMLElement} */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @type {PageData} */
const pageData = JSON.parse(byId("data").textContent ?? "");

/** @param {string} tag @param {string} className @param {...(string | Node)} content @returns {HTMLElement} */
function make(tag, className, ...content) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...content);
  return element;
}

/** @param {string} key is the same each time that the button is drawn. See keepingFocus().
 * @param {() => void} action @param {...(string | Node)} content @returns {HTMLElement} */
function button(key, action, ...content) {
  const element = make("button", "", ...content);
  element.dataset.key = key;
  element.addEventListener("click", action);
  return element;
}

/** Draws something anew, and gives the focus back to the control that had it. @param {() => void} draw */
function keepingFocus(draw) {
  const key = /** @type {HTMLElement | null} */ (document.activeElement)?.dataset.key;
  draw();
  if (key === undefined) return;
  /** @type {HTMLElement | null} */ (document.querySelector(`[data-key="${CSS.escape(key)}"]`))?.focus({ preventScroll: true });
}

/** Fills an element with buttons of which one is pressed.
 * @param {string} id @param {{name: string, title: string}[]} choices @param {string} chosen @param {(name: string) => void} choose */
function showChoices(id, choices, chosen, choose) {
  byId(id).replaceChildren(...choices.map(({ name, title }) => {
    const choice = button(`${id} ${name}`, () => choose(name), title);
    choice.ariaPressed = String(name === chosen);
    return choice;
  }));
}

/** @param {string} name of a variable of the style sheet @returns {string} */
function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/** @param {string} name of a colour @returns {HTMLElement} */
function swatch(name) {
  const element = make("i", "swatch");
  element.style.background = `var(--${name})`;
  return element;
}

/** @param {number} share @param {string} name of a colour @returns {HTMLElement} */
function meter(share, name) {
  const bar = swatch(name);
  bar.style.width = `${100 * clamp(share, 0, 1)}%`;
  return make("div", "meter", bar);
}

/** @param {number} bytes @returns {string} */
function bytesText(bytes) {
  if (Math.abs(bytes) < 1024) return `${Math.round(bytes)} B`;
  let value = bytes / 1024;
  let unit = 0;
  for (; Math.abs(value) >= 1023.95; ++unit) value /= 1024;
  // A half is rounded to the even digit, as the command does it.
  const isHalf = Math.abs(value * 10) % 2 === 0.5;
  return `${(isHalf ? Math.trunc(value * 10) / 10 : value).toFixed(1)} ${"KMGTPE"[unit]}iB`;
}

/** @param {number} bytes @param {boolean} [isExact] @returns {HTMLElement} a size that shows all its digits when it is pointed at */
function bytesElement(bytes, isExact = true) {
  const element = make("data", "", (isExact ? "" : "~") + bytesText(bytes));
  element.setAttribute("value", String(bytes));
  element.title = `${isExact ? "" : "about "}${counted(bytes, "byte")}`;
  return element;
}

/** @param {number} time @param {number} [span] The digits tell apart times that are a hundredth of this apart. @returns {string} */
function secondsText(time, span = Infinity) {
  return `${(time / 1e9).toFixed(clamp(Math.ceil(11 - Math.log10(span)), 3, 9))} s`;
}

/** @param {number} count @returns {string} */
function countText(count) {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}

/** @param {number} count @param {string} noun @returns {string} */
function counted(count, noun) {
  return `${countText(count)} ${noun}${count === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;
}

/** @param {number} node @returns {number[]} the nodes of its stack, innermost first */
function stackOf(node) {
  const nodes = [];
  for (; node !== 0; node = pageData.nodes[node * 3]) nodes.push(node);
  return nodes;
}

/** @param {number} node @returns {string} */
function frameName(node) {
  return pageData.texts[pageData.nodes[node * 3 + 1]];
}

/** @param {ArrayLike<number>} ascending @param {number} limit @returns {number} how many of the numbers are at most the limit */
function countUpTo(ascending, limit) {
  let [low, high] = [0, ascending.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (ascending[middle] <= limit) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** @param {number[]} numbers @returns {number} */
function sum(numbers) {
  return numbers.reduce((all, each) => all + each, 0);
}

/** @param {number} value @param {number} least @param {number} most @returns {number} */
function clamp(value, least, most) {
  return Math.max(least, Math.min(value, most));
}
