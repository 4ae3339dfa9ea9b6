// What all parts of the page use. Text from a recording only ever goes into textContent or onto a canvas.
/* exported job, byId, make, colour, bytesText, secondsText, countText, stackOf */

/** @param {string} id @returns {HTMLElement} */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @type {Job} */
const job = JSON.parse(byId("data").textContent ?? "");

/** @param {string} tag @param {string} className @param {...(string | Node)} content @returns {HTMLElement} */
function make(tag, className, ...content) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...content);
  return element;
}

/** @param {string} name of a variable of the style sheet @returns {string} */
function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/** @param {number} bytes @returns {string} */
function bytesText(bytes) {
  if (Math.abs(bytes) < 1024) return `${Math.round(bytes)} B`;
  let value = bytes / 1024;
  let unit = 0;
  for (; Math.abs(value) >= 1023.95; ++unit) value /= 1024;
  return `${value.toFixed(1)} ${"KMGTPE"[unit]}iB`;
}

/** @param {number} nanoseconds @returns {string} */
function secondsText(nanoseconds) {
  return `${(nanoseconds / 1e9).toFixed(3)} s`;
}

/** @param {number} count @returns {string} */
function countText(count) {
  return count.toLocaleString("en-US");
}

/** @param {number} node @returns {number[]} its nodes, innermost first */
function stackOf(node) {
  const nodes = [];
  for (; node !== 0; node = job.nodes[node * 3]) nodes.push(node);
  return nodes;
}
