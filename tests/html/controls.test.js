// The page by pointer and by keyboard, in a narrow window, and as its address keeps it.
import assert from "node:assert/strict";
import fs from "node:fs";
import { after, test } from "node:test";
import axe from "axe-core";
import { browser, Reader } from "./browser.js";
import { folder, record, report, scenarios, source, writePage } from "./command.js";

after(() => browser.close());

const leak = source("examples/train_leak.db");
const leakPage = writePage("report", leak);
const jobFile = record(["sh", "-c", '"$0" two_gpus; "$0" acts; "$0" leak 0', scenarios]);
const jobPage = writePage("report", jobFile);

test("dragging zooms, and neither a double-click nor a right-click picks a moment", async (context) => {
  const reader = await Reader.open(context, leakPage);
  const { mouse } = reader.tab;
  await mouse.move(...await reader.placeOf(10.1e9));
  await mouse.down();
  await mouse.move(...await reader.placeOf(10.2e9), { steps: 3 });
  await mouse.up();
  const zoomed = await reader.address();
  assert.ok(Math.abs(zoomed.from - 10.1e9) < 2e6 && Math.abs(zoomed.to - 10.2e9) < 2e6 && !zoomed.at);
  await mouse.click(...await reader.placeOf(10.15e9), { button: "right" });
  assert.deepEqual(await reader.address(), zoomed);
  await reader.visit({ from: 10.1e9, to: 10.2e9 });
  await mouse.click(...await reader.placeOf(10.15e9), { count: 2 });
  await reader.settled();
  assert.equal((await reader.address()).at, undefined);
  assert.match(await reader.text("#moment-title"), /^8\.2 GiB in use at the peak, /);
  assert.equal((await reader.window())[1], report(leak).processes[0].duration_ns);
});

test("the legend gives the pointer's time, and a refusal is named where it is marked", async (context) => {
  const reader = await Reader.open(context, writePage("report", source("examples/out_of_memory.db")));
  const [from, to] = await reader.window();
  for (const time of [from + (to - from) / 7, to - (to - from) / 50]) {
    await reader.tab.mouse.move(...await reader.placeOf(time));
    assert.ok(Math.abs(await reader.figure("#legend-time") - time) < (to - from) / 1000);
  }
  await reader.tab.mouse.move(...await reader.placeOf(await reader.tab.evaluate(() => page.view.place.failures.at(-1)[0])));
  assert.match(await reader.text("#pointed"), /^At 5\.606 s: 86\.7 GiB refused at out_of_memory\.py:\d+ in attend/);
});

test("the verdict leads to its evidence", async (context) => {
  const reader = await Reader.open(context, leakPage);
  assert.match(await reader.text("#verdict .headline"), /^Memory keeps growing: train\.py:17 keeps 256\.0 MiB more in every step/);
  await reader.click("#verdict a");
  assert.ok(await reader.hasFocus("#over-time"));
  assert.match((await reader.texts("#legend > span .name"))[0], /^train\.py:17 in log_metrics/);
  assert.equal((await reader.texts("#sites summary")).length, 1);
  await reader.back();
  assert.ok((await reader.texts("#sites summary")).length > 1);
});

test("Back shows all of the process before", async (context) => {
  const reader = await Reader.open(context, jobPage);
  await reader.click('[data-key="process 0"]');
  await reader.tab.mouse.move(0, 0);
  const first = await reader.text("body");
  await reader.tab.select("#process", "1");
  await reader.settled();
  assert.notEqual(await reader.text("#story"), first.split("\n").find((line) => line.includes(" ran ")));
  await reader.back();
  assert.equal(await reader.text("body"), first);
  assert.equal(await reader.tab.$eval("#process", (picker) => picker.value), "0");
});

test("the view and the theme outlast a resize and a reload, and an address gives another reader the same view", async (context) => {
  const reader = await Reader.open(context, leakPage, { address: "from=10100000000&to=10200000000" });
  await reader.tab.mouse.click(...await reader.placeOf(10.15e9));
  for (const control of ['[data-key="layers allocated"]', '[data-key="legend footprint"]', "#theme"]) await reader.click(control);
  await reader.tab.type("#search", "log_");
  await reader.tab.mouse.move(0, 0);
  const address = `${new URLSearchParams(await reader.address())}`;
  const theme = () => reader.tab.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const view = async (of) => [await of.window(), await of.text("#moment-title, #legend, #sites"), await of.tab.$eval("#search", (field) => field.value)];
  const before = [await view(reader), await theme()];
  assert.equal(before[1], "rgb(17, 20, 27)");
  await reader.tab.setViewport({ width: 1000, height: 800 });
  await reader.tab.waitForFunction(() => page.chart.plot.width < 1000);
  assert.deepEqual([await view(reader), await theme()], before);
  await reader.tab.reload();
  await reader.settled();
  assert.deepEqual([await view(reader), await theme()], before);
  await reader.click("#theme");
  assert.deepEqual(await view(await Reader.open(context, leakPage, { address })), before[0]);
});

test("an address that makes no sense gives the first view", async (context) => {
  const reader = await Reader.open(context, leakPage);
  const first = await reader.text("#peaks, #moment-title");
  for (const choices of [{ process: 7, place: -1, layer: "x", colour: "constructor", card: "-3" }, { from: "soon", at: "NaN" }, { from: 5, to: 2, process: 0.5 }]) {
    await reader.visit(choices);
    assert.equal(await reader.text("#peaks, #moment-title"), first);
  }
});

test("timeline, legend, flame graph and table work by keyboard alone", async (context) => {
  const reader = await Reader.open(context, leakPage);
  await reader.tabTo("#chart");
  const [from, to] = await reader.window();
  const peak = await reader.figure("#legend-time");
  await reader.press("ArrowLeft");
  assert.ok(Math.abs(await reader.figure("#legend-time") - (peak - (to - from) / 100)) <= 1);
  assert.match(await reader.tab.$eval("#chart", (chart) => chart.ariaValueText), /^10\.\d+ s, footprint .*, in use \d/);
  await reader.press("ArrowUp", ",");
  const level = await reader.figure("#moment-title data");
  await reader.press(".");
  assert.notEqual(await reader.figure("#moment-title data"), level);
  assert.ok(Math.abs((await reader.window()).reduce((start, end) => end - start) - (to - from) / 2) <= 1);
  await reader.press("Escape");
  assert.match(await reader.text("#moment-title"), /at the peak, /);

  await reader.tabTo('[data-key="legend allocated"]');
  await reader.press("Enter");
  assert.ok(await reader.hasFocus('[data-key="legend allocated"][aria-pressed="false"]'));

  await reader.tabTo("#flame button");
  await reader.press("ArrowDown", "ArrowDown", "ArrowRight");
  assert.match(await reader.text("#frame"), /^train\.py:28 in main: 1\.\d GiB/);
  await reader.press("Enter");
  assert.equal(await reader.tab.evaluate(() => document.activeElement.style.width), "100%");
  await reader.press("Tab");
  assert.ok(await reader.hasFocus("#search"));

  await reader.tabTo('[data-key="sites 3"]');
  for (const sign of [-1, 1]) {
    await reader.press("Enter");
    const counts = (await reader.texts("#sites td:nth-child(4)")).map((text) => Number(text.replace(",", "")));
    assert.deepEqual(counts, counts.toSorted((one, other) => sign * (one - other)));
    assert.ok(await reader.hasFocus('[aria-sort] > [data-key="sites 3"]'));
  }
});

for (const [name, file] of Object.entries({ "one process": leakPage, "a job": jobPage, "a comparison": writePage("diff", source("examples/train.db"), leak) })) {
  test(`the page for ${name} fits 390 px, and axe-core finds no fault in either theme`, async (context) => {
    for (const width of [390, 1280]) {
      const reader = await Reader.open(context, file, { width, address: "colour=site&search=train" });
      await reader.tab.evaluate(axe.source);
      for (let themes = 0; themes < 2; ++themes) {
        await reader.click("#theme");
        const faults = await reader.tab.evaluate(async () => (await axe.run({ resultTypes: ["violations"] })).violations
          .map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`));
        assert.deepEqual(faults, []);
      }
      assert.deepEqual(await reader.tab.$$eval("body *", (all, limit) => all
        .filter((each) => each.checkVisibility() && each.getBoundingClientRect().right > limit).map((each) => each.outerHTML.slice(0, 80)), width), []);
    }
  });
}

test("the page works inside a notebook, where it has neither an address nor storage", async (context) => {
  const inner = fs.readFileSync(leakPage, "utf8").replace("</body>", `<script>
    page.drawing.then(async () => {
      byId("theme").click();
      await page.showEvidence(pageData.report.verdict[0]);
      page.address.adjust({ at: 1e10 });
      await page.drawing;
      page.address.write("replaceState");
      parent.postMessage(byId("moment-title").textContent, "*");
    }).catch((error) => parent.postMessage(String(error), "*"));</script>`);
  fs.writeFileSync(`${folder}/notebook.html`, `<script>const told = new Promise((resolve) => { onmessage = ({ data }) => resolve(data); });</script>
    <iframe sandbox="allow-scripts" width="900" srcdoc="${inner.replaceAll("&", "&amp;").replaceAll('"', "&quot;")}"></iframe>`);
  const tab = await browser.newPage();
  context.after(() => tab.close());
  await tab.goto(`file://${folder}/notebook.html`);
  assert.match(await tab.evaluate(() => told), /in use at 10\.000 s$/);
});
