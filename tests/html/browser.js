// Opens pages in the browser that run.sh has chosen, and acts on them as a reader does.
import assert from "node:assert/strict";
import process from "node:process";
import puppeteer from "puppeteer-core";

const isFirefox = process.env.BROWSER.includes("firefox");
export const browser = await puppeteer.launch({
  browser: isFirefox ? "firefox" : "chrome", executablePath: process.env.BROWSER, args: isFirefox ? [] : ["--no-sandbox"],
});

export class Reader {
  /** The page must raise no error and ask for nothing, until the test ends. */
  static async open(context, file, { address = "", width = 1280 } = {}) {
    const tab = await browser.newPage();
    await tab.setViewport({ width, height: 1000 });
    const troubles = [];
    tab.on("pageerror", (error) => troubles.push(error.message));
    tab.on("console", (message) => troubles.push(message.text()));
    tab.on("dialog", (dialog) => troubles.push("dialog") && dialog.dismiss());
    // Firefox loads a small font of its own from a data address, which is no request to a network.
    tab.on("request", (request) => [`file://${file}`, "data:font/"].some((start) => request.url().startsWith(start)) || troubles.push(request.url()));
    context.after(async () => {
      await tab.close();
      assert.deepEqual(troubles, []);
    });
    await tab.goto(`file://${file}#${address}`);
    return new Reader(tab).settled();
  }

  constructor(tab) {
    this.tab = tab;
  }

  /** Waits until all is drawn. */
  async settled() {
    await this.tab.evaluate(async () => {
      do await new Promise((resolve) => setTimeout(resolve, 1)); while (byId("page").ariaBusy !== "false");
    });
    return this;
  }

  /** Does what a reader does who follows a link to another view of the same page. */
  async visit(choices) {
    await this.tab.evaluate((address) => new Promise((resolve) => {
      addEventListener("popstate", resolve, { once: true });
      location.hash = address;
    }).then(() => true), `${new URLSearchParams(choices)}`);
    await this.settled();
  }

  async back() {
    await this.tab.evaluate(() => new Promise((resolve) => {
      addEventListener("popstate", resolve, { once: true });
      history.back();
    }).then(() => true));
    await this.settled();
  }

  /** Returns the address, once it has caught up with the page. */
  address() {
    return this.tab.evaluate(async () => {
      while (location.hash.slice(1) !== `${page.address.choices}`) await new Promise((resolve) => setTimeout(resolve, 10));
      return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
    });
  }

  texts(selector) {
    // This is far quicker than $$eval(), which makes a handle for each element.
    return this.tab.evaluate((all) => [...document.querySelectorAll(all)].filter((each) => each.checkVisibility()).map((each) => each.innerText.trim()), selector);
  }

  async text(selector) {
    return (await this.texts(selector)).join("\n");
  }

  /** Returns the exact values behind the figures that are shown. */
  figures(selector) {
    return this.tab.evaluate((all) => [...document.querySelectorAll(all)].filter((each) => each.checkVisibility()).map((each) => Number(each.value)), selector);
  }

  async figure(selector) {
    const [first] = await this.figures(selector);
    assert.notEqual(first, undefined, `${selector} is not shown`);
    return first;
  }

  async click(selector) {
    await this.tab.click(selector);
    await this.settled();
  }

  async press(...keys) {
    for (const key of keys) {
      await this.tab.keyboard.press(key);
      await this.settled();
    }
  }

  /** Presses Tab until an element of that kind has the focus. */
  async tabTo(selector) {
    for (let presses = 0; !await this.hasFocus(selector); ++presses) {
      assert.ok(presses < 120, `Tab does not reach ${selector}`);
      await this.tab.keyboard.press("Tab");
    }
  }

  hasFocus(selector) {
    return this.tab.evaluate((wanted) => document.activeElement.matches(wanted), selector);
  }

  /** Returns the place in the window at which the chart shows a time, at a level or else halfway up. */
  placeOf(time, level) {
    return this.tab.evaluate((at, bytes) => {
      byId("chart").scrollIntoView({ block: "nearest" });
      const { left, top } = byId("chart").getBoundingClientRect();
      const { area } = page.chart;
      return [left + area.x(at), top + area.y(bytes ?? area.ceiling / 2)].map(Math.round);
    }, time, level);
  }

  /** Returns the first and last time that the chart shows. */
  window() {
    return this.tab.evaluate(() => [page.chart.area.from, page.chart.area.to]);
  }

  showAllRows(table) {
    return this.tab.evaluate((more) => {
      while (document.querySelector(more)) document.querySelector(more).click();
    }, `#${table} > button:not([aria-disabled])`);
  }
}
