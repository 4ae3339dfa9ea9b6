import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { after, test } from "node:test";
import { chromium } from "playwright-core";

const kit = process.env.KIT;
const scenarios = `${kit}/bin/scenarios`;
const folder = fs.mkdtempSync(path.join(os.tmpdir(), "memtally-page-"));
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
const MiB = 2 ** 20;
after(async () => {
  await browser.close();
  fs.rmSync(folder, { recursive: true });
});

function memtally(...words) {
  const env = { PATH: process.env.PATH, LD_LIBRARY_PATH: `${kit}/fake/driver:${kit}/fake/nvml`, CUDA_HOME: `${kit}/fake/toolkit` };
  return execFileSync(`${kit}/prefix/bin/memtally`, words, { cwd: folder, env, maxBuffer: Infinity });
}

/** Records a command and opens its page, which must raise no error and ask for nothing. */
async function open(context, command, { runOptions = [], colorScheme = "light" } = {}) {
  memtally("run", "--force", "--quiet", "-o", "app.db", ...runOptions, "--", ...command);
  memtally("report", "--html", "app.html", "app.db");
  const page = await browser.newPage({ viewport: { width: 1280, height: 1200 }, colorScheme });
  const troubles = [];
  page.on("pageerror", (error) => troubles.push(error.message));
  page.on("console", (message) => troubles.push(message.text()));
  page.on("dialog", (dialog) => troubles.push("dialog") && dialog.dismiss());
  page.on("request", (request) => request.url().endsWith("/app.html") || troubles.push(request.url()));
  context.after(() => assert.deepEqual(troubles, []));
  await page.goto(`file://${folder}/app.html`);
  return page;
}

async function pointAt(page, nanoseconds) {
  const box = await page.locator("#timeline .u-over").boundingBox();
  return [box.x + await page.evaluate((time) => viewer.timeline.plot.valToPos(time / 1e9, "x"), nanoseconds), box.y + 100];
}

const firstColumn = (page, column) => page.locator(`#sites tbody tr td:nth-child(${column})`).allInnerTexts();
const highest = (page, name) => page.evaluate((label) => {
  const { plot } = viewer.timeline;
  return plot.data[plot.series.findIndex((series) => series.label === label)].reduce((most, bytes) => Math.max(most, bytes));
}, name);

test("the flame graph shows the peak, and then the moment that is clicked", async (context) => {
  const page = await open(context, [scenarios, "acts"]);
  assert.match(await page.innerText("#moment"), /^108.0 MiB allocated at the peak/);
  await page.locator("#flame .d3-flame-graph-label", { hasText: "in allocate" }).first().waitFor();
  const [start, length] = await page.evaluate(() => job.processes[0].ranges[1]);
  await page.mouse.click(...await pointAt(page, start + length / 2));
  assert.match(await page.innerText("#moment"), /^28.0 MiB allocated at \d/);
  assert.equal(await page.innerText("#pointer"), "In second");
  assert.deepEqual((await firstColumn(page, 2)).slice(0, 3), ["20.0 MiB", "8.0 MiB", "0 B"]);
  await page.click("#to-peak");
  assert.match(await page.innerText("#moment"), /^108.0 MiB/);
});

test("the timeline zooms, marks refusals and can show the whole card", async (context) => {
  const page = await open(context, [scenarios, "acts"]);
  const scale = (axis) => page.evaluate((name) => viewer.timeline.plot.scales[name], axis);
  await page.mouse.move(...await pointAt(page, await page.evaluate(() => viewer.place.failures[0][0])));
  assert.match(await page.innerText("#pointer"), /1.0 TiB refused at growth.cpp/);

  const whole = await scale("x");
  const box = await page.locator(".u-over").boundingBox();
  await page.mouse.move(box.x + box.width / 4, box.y + 50);
  await page.mouse.down();
  await page.mouse.move(box.x + box.width / 2, box.y + 50, { steps: 4 });
  await page.mouse.up();
  const zoomed = await scale("x");
  assert.ok(Math.abs((zoomed.max - zoomed.min) / (whole.max - whole.min) - 0.25) < 0.02);
  assert.match(await page.innerText("#moment"), /at the peak/);
  await page.check("#whole-card");
  assert.ok((await scale("y")).max > await page.evaluate(() => viewer.place.capacity));
  assert.equal((await scale("x")).min, zoomed.min);
});

test("sites are sorted and searched", async (context) => {
  const page = await open(context, [scenarios, "leak", "0"]);
  await page.click("#sites th:has-text('Allocations')");
  assert.deepEqual(await firstColumn(page, 4), ["100", "100", "100", "96", "50", "48", "1"]);
  await page.click("#sites th:has-text('Allocations')");
  assert.equal((await firstColumn(page, 4))[0], "1");
  await page.fill("#search", "IN ALLOCATE");
  assert.equal((await firstColumn(page, 1)).length, 5);
  assert.match(await page.innerText("#findings"), /Growing at 2 sites/);
});

test("the pickers lead to each process and GPU, in light and dark", async (context) => {
  const page = await open(context, ["sh", "-c", '"$0" two_gpus; "$0" acts', scenarios], { colorScheme: "dark" });
  assert.equal(await page.evaluate(() => viewer.processPicker.selectedIndex), 1);
  assert.match(await page.innerText("#job"), /2 processes used CUDA[^]*all processes together/);
  await page.selectOption("#process", { index: 0 });
  await page.selectOption("#place", { index: 1 });
  const { processes } = JSON.parse(memtally("report", "--json", "app.db"));
  assert.equal(await highest(page, "allocated"), processes[0].devices[1].allocated.peak_bytes);
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  assert.equal(await background(), "rgb(17, 20, 27)");
  await page.click("#theme");
  assert.equal(await background(), "rgb(245, 246, 248)");
});

test("hostile names stay text", async (context) => {
  const name = "</script><img src=x onerror=alert(1)><!--%DATA%";
  const source = `import sys; sys.path.append("${kit}/scripts"); import driver; exec(compile("driver.allocate(1 << 30)", sys.argv[1][8:], "exec"))`;
  const page = await open(context, ["sh", "-c", '"$0" acts "$1"; python3 -c "$2" "$1"', scenarios, name, source]);
  await page.locator("#flame .d3-flame-graph-label", { hasText: "<img src=x" }).first().waitFor();
  await page.locator("#flame g").last().hover();
  assert.match(await page.innerText("#sites"), /<img src=x/);
  await page.selectOption("#process", { index: 0 });
  const [start, length] = await page.evaluate(() => job.processes[0].ranges[0]);
  await page.mouse.move(...await pointAt(page, start + length / 2));
  assert.equal(await page.innerText("#pointer"), `In ${name}`);
  assert.equal(await page.locator("img").count(), 0);
});

for (const [what, runOptions] of [["with all rows", []], ["past the size limit", ["--max-size", "1"]]]) {
  test(`a long run ${what} is thinned, and keeps a spike of one call`, async (context) => {
    const page = await open(context, [scenarios, "busy", "150000", "12000"], { runOptions });
    assert.ok(fs.statSync(`${folder}/app.html`).size < 5e6);
    const { allocated } = JSON.parse(memtally("report", "--json", "--top", "0", "app.db")).processes[0].devices[0];
    assert.ok(allocated.peak_bytes > 1024 * MiB);
    assert.equal(await highest(page, "allocated"), allocated.peak_bytes);
    const held = (time) => page.evaluate((at) => snapshotOf(viewer.layer, at).bytes.reduce((sum, bytes) => sum + bytes), time);
    assert.equal(await held(null), allocated.peak_bytes);
    if (runOptions.length === 0) assert.equal(await held(allocated.peak_time_ns), allocated.peak_bytes);
  });
}

test("the chart of roles adds up to the peak in use, and follows the zoom", async (context) => {
  const page = await open(context, ["env", `PYTHONPATH=${kit}/fake/site-packages`, "python3", `${kit}/scripts/models.py`, "nested"]);
  const tops = await page.evaluate(() => {
    const { data, series } = viewer.roleChart.plot;
    return Object.fromEntries(series.slice(1).map(({ label }, i) => [label, Math.max(...data[i + 1])]));
  });
  assert.equal(Math.max(...Object.values(tops)), await highest(page, "in use"));
  assert.equal(tops.weights, 42 * MiB);
  assert.match(await page.innerText("#findings"), /18.0 MiB key-value cache[^]*body.<b>/);
  const middle = await page.evaluate(() => {
    const { plot } = viewer.timeline;
    const { min, max } = plot.scales.x;
    plot.setScale("x", { min: (min + max) / 2, max });
    return (min + max) / 2;
  });
  await page.waitForFunction((min) => viewer.roleChart.plot.scales.x.min === min, middle);
});
