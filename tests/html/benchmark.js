// How large the page of 10 million events is, and how long it takes to open, over the page of examples/train.db.
import console from "node:console";
import fs from "node:fs";
import { performance } from "node:perf_hooks";
import { after, test } from "node:test";
import { browser, Reader } from "./browser.js";
import { record, scenarios, source, writePage } from "./command.js";

after(() => browser.close());

const rounds = 11;
const median = (numbers) => numbers.toSorted((one, other) => one - other)[(rounds - 1) / 2];

async function secondsToOpen(context, file) {
  const start = performance.now();
  const { tab } = await Reader.open(context, file);
  const seconds = (performance.now() - start) / 1000;
  await tab.goto("about:blank");
  return seconds;
}

for (const [what, scenario] of [["tensors and launches", ["training", 10_000_000]], ["driver allocations at 9,000 sites", ["busy", 5_000_000, 9000]]]) {
  test(`10 million events of ${what}`, async (context) => {
    const small = writePage("report", source("examples/train.db"));
    const large = writePage("report", record([scenarios, ...scenario]));
    const times = [];
    for (let round = 0; round < rounds; ++round) times.push([await secondsToOpen(context, small), await secondsToOpen(context, large)]);
    console.log(`${(fs.statSync(large).size / 1e6).toFixed(1)} MB, opened in ${median(times.map(([, slow]) => slow)).toFixed(2)} s,`,
      `or ${median(times.map(([quick, slow]) => slow / quick)).toFixed(1)} times the page of train.db`);
  });
}
