// Keeps what the reader has chosen in the page's address, so that it survives a reload, and can be shared and gone back to.
/* exported Address */

class Address {
  /** @param {() => void} onChange */
  constructor(onChange) {
    this.onChange = onChange;
    this.choices = new URLSearchParams(location.hash.slice(1));
    this.pendingWrite = 0;
    addEventListener("popstate", () => {
      clearTimeout(this.pendingWrite);
      this.choices = new URLSearchParams(location.hash.slice(1));
      onChange();
    });
  }

  /** @param {Choices} changes @param {URLSearchParams} [base] @returns {URLSearchParams} */
  static merged(changes, base) {
    const choices = new URLSearchParams(base);
    for (const [key, value] of Object.entries(changes)) {
      if (value === undefined || value === "") choices.delete(key);
      else choices.set(key, String(value));
    }
    return choices;
  }

  /** @param {keyof Choices} key @returns {string} */
  text(key) {
    return this.choices.get(key) ?? "";
  }

  /** @param {keyof Choices} key @returns {number | undefined} */
  number(key) {
    const value = Number.parseFloat(this.text(key));
    return Number.isFinite(value) ? value : undefined;
  }

  /** Changes some choices, and makes no entry in the history. @param {Choices} changes */
  adjust(changes) {
    this.choices = Address.merged(changes, this.choices);
    // Browsers refuse as many changes of address as a key makes while it is held down.
    clearTimeout(this.pendingWrite);
    this.pendingWrite = setTimeout(() => this.write("replaceState"), 100);
    this.onChange();
  }

  /** Replaces all choices, in a new entry of the history. @param {Choices} choices */
  go(choices) {
    clearTimeout(this.pendingWrite);
    this.write("replaceState");
    this.choices = Address.merged(choices);
    this.write("pushState");
    this.onChange();
  }

  /** @param {"replaceState" | "pushState"} how */
  write(how) {
    // A page that is shown inside a notebook has no address of its own.
    if (location.protocol !== "about:") history[how](null, "", `#${this.choices}`);
  }

  /** @param {number} first @param {number} last @returns {[number, number] | undefined} the zoom, within those limits */
  zoom(first, last) {
    if (this.number("from") === undefined && this.number("to") === undefined) return undefined;
    const from = clamp(Math.round(this.number("from") ?? first), first, last);
    const to = clamp(Math.round(this.number("to") ?? last), first, last);
    return from < to ? [from, to] : undefined;
  }

  /** @param {number} first @param {number} last @returns {number | undefined} the moment that was picked, within those limits */
  picked(first, last) {
    const time = this.number("at");
    return time === undefined ? undefined : clamp(Math.round(time), first, last);
  }
}
