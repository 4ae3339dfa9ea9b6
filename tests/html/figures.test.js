// The page's figures are those of the command.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { browser, Reader } from "./browser.js";
import { fromCorpus, memtally, MiB, record, report, scenarios, seeded, source, writePage } from "./command.js";

after(() => browser.close());

const leak = source("examples/train_leak.db");
const total = (numbers) => numbers.reduce((all, each) => all + each, 0);
const largestFirst = (numbers) => numbers.filter(Boolean).sort((one, other) => other - one);
const windowIn = (file, from, to, ...words) => report("--from", `${from}ns`, "--to", `${to}ns`, ...words, file).processes[0].devices[0];
const layersOf = (device) => ["footprint", "allocated", "in_use"].filter((name) => device[name]);

async function checkSites(reader, device) {
  await reader.showAllRows("sites");
  assert.deepEqual(largestFirst(await reader.figures("#sites td:nth-child(2) data")), largestFirst((device.in_use ?? device.allocated).peak_sites.map((site) => site.bytes)));
}

async function checkWindow(reader, device) {
  const peaks = await reader.figures(".peak > data");
  assert.deepEqual(peaks, layersOf(device).map((name) => device[name].peak_bytes));
  assert.deepEqual(peaks, largestFirst(peaks).concat(peaks.filter((bytes) => bytes === 0)), "the layers nest");
  const inner = device.in_use ?? device.allocated;
  assert.equal(await reader.figure("#moment-title data"), inner.peak_bytes);
  await checkSites(reader, device);
  assert.equal(total(await reader.figures("#sites td:nth-child(3) data")), inner.total_bytes);
  assert.equal(total((await reader.texts("#sites td:nth-child(4)")).map((text) => Number(text.replaceAll(",", "")))), inner.count);
  assert.equal(total(await reader.figures("#sites td:nth-child(5) data")), inner.live_at_end_bytes);
}

async function checkMoment(reader, file, time) {
  const device = windowIn(file, time, time);
  assert.deepEqual(await reader.figures("#legend data"), layersOf(device).map((name) => device[name].live_at_end_bytes), `at ${time}`);
  assert.equal(await reader.figure("#moment-title data"), (device.in_use ?? device.allocated).live_at_end_bytes);
  await checkSites(reader, device);
}

for (const [name, fileOf] of Object.entries({
  "a leak in training": () => leak,
  "a run out of memory": () => source("examples/out_of_memory.db"),
  "a language model": () => fromCorpus("models", "hf2.db"),
  "many plain blocks": () => record([scenarios, "busy", 3000, 40]),
})) {
  test(`random windows and moments of ${name} equal the command's`, async (context) => {
    const file = fileOf();
    const reader = await Reader.open(context, writePage("report", file));
    await checkWindow(reader, report(file).processes[0].devices[0]);
    const [first, last] = await reader.window();
    const random = seeded(21);
    for (let round = 0; round < 8; ++round) {
      const from = random(first, last - 1000);
      const to = from + random(1000, Math.max(1000, Math.floor((last - from) / 4 ** (round % 4))));
      await reader.visit({ from, to });
      await checkWindow(reader, windowIn(file, from, to));

      await reader.tab.mouse.click(...await reader.placeOf(random(from, to)));
      await reader.settled();
      const at = Number((await reader.address()).at);
      assert.ok(from <= at && at <= to);
      await checkMoment(reader, file, at);
    }
  });
}

test("the footprint around a launch that takes local memory is the command's", async (context) => {
  const file = source("examples/local_memory.db");
  const { peak_time_ns: peak } = report(file).processes[0].devices[0].footprint;
  const reader = await Reader.open(context, writePage("report", file));
  for (const at of [peak - 1e5, peak, peak + 1e5, peak + 3e5]) {
    await reader.visit({ from: at - 5e4, to: at, at });
    const { footprint } = windowIn(file, at - 5e4, at);
    assert.deepEqual([await reader.figure("[data-layer=footprint] > data"), await reader.figure('[data-series="footprint"] data')], [footprint.peak_bytes, footprint.live_at_end_bytes]);
    assert.equal(footprint.live_at_end_bytes > 4096 * MiB, at >= peak);
  }
});

test("a click on each pause between two steps shows what was live then", async (context) => {
  const reader = await Reader.open(context, writePage("report", leak));
  const starts = await reader.tab.evaluate(() => page.view.process.steps.map(([start]) => start));
  assert.equal(starts.length, 24);
  for (const start of starts.slice(1)) {
    await reader.visit({ from: start - 2e7, to: start + 2e7, at: start - 1e5 });
    assert.equal(await reader.figure("#moment-title data"), windowIn(leak, start - 1e5, start - 1e5).in_use.live_at_end_bytes);
  }
});

test("a page for a named range has the command's figures, also when it is zoomed", async (context) => {
  const random = seeded(4);
  const { ranges } = report(leak).processes[0].devices[0];
  assert.equal(ranges.length, 6);
  for (const { name } of ranges) {
    const reader = await Reader.open(context, writePage("report", "--range", name, leak));
    await checkWindow(reader, report("--range", name, leak).processes[0].devices[0]);
    for (let round = 0; round < 2; ++round) {
      const from = random(9.9e9, 10.3e9);
      await reader.visit({ from, to: from + 1e8 });
      await checkWindow(reader, windowIn(leak, from, from + 1e8, "--range", name));
    }
  }
});

test("the colours add up to the layer, and the roles are the command's", async (context) => {
  const file = fromCorpus("models", "hf2.db");
  const { in_use: inUse } = report(file).processes[0].devices[0];
  const reader = await Reader.open(context, writePage("report", file));
  const groups = "#legend > span data";
  for (const colour of ["module", "site", "role"]) {
    await reader.click(`[data-key="colours ${colour}"]`);
    assert.equal(total(await reader.figures(groups)), inUse.peak_bytes);
    if (colour === "module") assert.ok((await reader.texts("#legend .name")).includes("model.layers.*.mlp.up_proj"));
  }
  // The JSON gives the padding and the key-value cache as parts of other roles.
  const roles = inUse.roles.flatMap(({ bytes, padding_bytes: padding = 0, key_value_cache_bytes: cache = 0 }) => [bytes - padding - cache, padding, cache]);
  assert.deepEqual(largestFirst(await reader.figures(groups)), largestFirst(roles));
});

test("zooming reaches a single block", async (context) => {
  const reader = await Reader.open(context, writePage("report", record([scenarios, "acts"])));
  assert.deepEqual(await reader.figures("#blocks data"), [100 * MiB, 8 * MiB]);
  const [from, to] = await reader.window();
  await reader.click("#blocks td button");
  const [start, end] = await reader.window();
  assert.ok(end - start < to - from);
  await reader.tab.mouse.move(...await reader.placeOf((start + end) / 2, 50 * MiB));
  assert.match(await reader.text("#pointed"), /In first\. A block of 100\.0 MiB, held from [\d.]+ s to [\d.]+ s, at .*growth\.cpp/);
});

test("the cache's segments add up, by stream and pool, and the blocks that pin them are named", async (context) => {
  for (const [file, pools] of [[leak, /^Default stream\.$/], [fromCorpus("first", "torch_graph_per_length.db"), /Default stream[^]*Stream \d+, pool of graph \d+/]]) {
    const at = report(file).processes[0].devices[0].allocated.peak_time_ns;
    const reader = await Reader.open(context, writePage("report", file), { address: `at=${at}` });
    const [, used, idle] = await reader.figures("#cache-note data");
    const inUse = windowIn(file, at, at).in_use;
    assert.deepEqual([used, idle], [inUse.live_at_end_bytes, inUse.idle.live_at_end_bytes]);
    assert.match(await reader.text("#segments h3"), pools);
  }
  const reader = await Reader.open(context, writePage("report", source("examples/out_of_memory.db")));
  assert.match(await reader.text("#pins-note"), /^2 blocks in red: .* 785\.6 MiB/);
  assert.match(await reader.text("#pins td:first-child"), /out_of_memory\.py:11 in attend/);
  assert.equal((await reader.tab.$$(".pinned i")).length, 2);
});

test("what fits a card that the reader sets is what fit says", async (context) => {
  const reader = await Reader.open(context, writePage("report", leak));
  const seen = new Set();
  for (const card of ["8", "9.05", "24"]) {
    await reader.tab.$eval("#card", (field) => field.select());
    await reader.tab.type("#card", card);
    await reader.settled();
    let answer;
    try {
      answer = memtally("fit", "--json", "--card", `${card}GiB`, leak);
    } catch (error) {
      answer = error.stdout;
    }
    const { options } = JSON.parse(answer).processes[0].devices[0];
    const shown = await reader.texts("#options .answer");
    assert.deepEqual(shown.map((word) => word !== "No"), options.map(({ fits }) => fits));
    assert.deepEqual(await reader.figures("#options td:nth-child(4) data"), options.map((option) => option.needs_bytes));
    for (const word of shown) seen.add(word);
  }
  assert.deepEqual([...seen].sort(), ["Likely", "No", "Yes"]);
  for (const [card, title] of [["2,5", "Fits 2.5 GiB"], [" 24 gib", "Fits 24.0 GiB"], ["1,000"], ["-1"], ["0"], ["24 GB"]]) {
    await reader.visit({ card });
    assert.equal((await reader.texts("#options th")).find((text) => text.startsWith("Fits")), title);
    assert.equal((await reader.text("#fit-notes")).includes("Type the card's size in GiB"), title === undefined);
  }
});

test("a comparison has the figures of diff, and colours what grew and shrank", async (context) => {
  const files = [source("examples/train.db"), leak];
  const peaks = files.map((file) => report(file).processes[0].devices[0].in_use.peak_bytes);
  for (const sign of [1, -1]) {
    const reader = await Reader.open(context, writePage("diff", ...(sign > 0 ? files : files.toReversed())));
    assert.equal(await reader.figure("[data-layer=in_use] > data"), sign * (peaks[1] - peaks[0]));
    await reader.showAllRows("sites");
    assert.equal(total(await reader.figures("#sites td:nth-child(4) data")), sign * (peaks[1] - peaks[0]));
    assert.match((await reader.texts("#sites td"))[0], /^train\.py:17 in log_metrics/);
    assert.deepEqual(await reader.texts("#legend .name"), ["before", "after"]);
    const frame = await reader.tab.$eval('#flame [aria-label^="train.py:17"]', (each) => `${each.ariaLabel} ${each.style.background}`);
    assert.match(frame, sign > 0 ? /\+5\.8 GiB, from 0 B.*--grew\) 100%/ : /-5\.8 GiB, from 5\.8 GiB to 0 B.*--shrank\) 100%/);
  }
});
