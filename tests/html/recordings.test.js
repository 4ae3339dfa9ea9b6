// Each kind of recording shows what it has, and says what it lacks.
import assert from "node:assert/strict";
import fs from "node:fs";
import { after, test } from "node:test";
import { browser, Reader } from "./browser.js";
import { folder, kit, MiB, record, report, run, scenarios, seeded, source, writePage } from "./command.js";

after(() => browser.close());

const open = (context, file, options) => Reader.open(context, writePage("report", file), options);
const peakOf = (reader, layer) => reader.figure(`[data-layer=${layer}] > data`);

test("the answer for local memory is at the top, and counts are singular", async (context) => {
  const reader = await open(context, source("examples/local_memory.db"));
  assert.match((await reader.texts(".headline"))[0], /^Most of the footprint on GPU 0, 3\.9 GiB of 4\.4 GiB, is local memory for histogram/);
  assert.match(await reader.text("#peaks"), /1 allocation$/m);
  assert.doesNotMatch(await reader.text("body"), /\b1 (allocation|block|site|segment)s/);
  assert.equal(await reader.tab.evaluate(() => page.chart.content.highest), await peakOf(reader, "footprint"));
  await reader.click("#verdict a");
  assert.ok(await reader.hasFocus("#footprint"));
  assert.equal((await reader.figures("#parts data")).reduce((all, each) => all + each), await peakOf(reader, "footprint"));
});

test("each site has one row, and no two read the same", async (context) => {
  for (const file of [source("examples/train.db"), record([scenarios, "busy", 500, 60])]) {
    const reader = await open(context, file);
    await reader.showAllRows("sites");
    const names = await reader.texts("#sites summary");
    assert.ok(names.length > 30);
    assert.equal(new Set(names).size, names.length);
  }
});

test("in a job of many ranks, the one that leaks and the one that holds more stand out", async (context) => {
  const ranks = 'for rank in $(seq 0 119); do export RANK=$rank; case $rank in 37) "$0" leak 0;; 80) "$0" hold 900;; *) "$0" hold 600;; esac; done';
  const reader = await open(context, record(["sh", "-c", ranks, scenarios]));
  assert.match(await reader.text("#verdict .headline"), /^Memory keeps growing.*rank 37/);
  assert.match(await reader.text("#story"), /rank 37/);
  assert.deepEqual(await reader.tab.$$eval("#strip i", (bars) => bars.flatMap((bar, i) => (bar.matches(".flagged") ? i : []))), [37, 80]);
  const rows = await reader.texts("#processes tbody tr");
  assert.match(rows[0], /rank 37[^]*keeps growing/);
  assert.match(rows[1], /rank 80[^]*1\.5x the median allocated/);
  await reader.click("#strip i:nth-child(81)");
  assert.equal(await peakOf(reader, "allocated"), 900 * MiB);
});

test("a rank that was killed stands out, and each rank has its own verdict", async (context) => {
  const killed = `import os, sys; sys.path.append("${kit}/scripts"); import driver; driver.allocate(1 << 20); os.kill(os.getpid(), 9)`;
  const ranks = 'RANK=0 "$0" leak 0; RANK=1 "$0" leak 0; RANK=2 python3 -c "$1"; RANK=3 "$0" hold 1';
  const file = record(["sh", "-c", ranks, scenarios, killed]);
  const reader = await open(context, file);
  assert.match(await reader.text("#processes .bad"), /was cut short/);
  for (const rank of [0, 1]) {
    await reader.visit({ process: rank });
    assert.match((await reader.texts("#verdict .headline"))[0], new RegExp(`^Memory keeps growing.*rank ${rank}`));
  }
  await reader.visit({ process: 3 });
  assert.match(await reader.text("#verdict"), /^The job's verdict is about .*rank [01]/);
});

test("a comparison opens on a layer that both runs have, and says what its figures cover", async (context) => {
  const train = source("examples/train.db");
  const mixed = await Reader.open(context, writePage("diff", record([scenarios, "two_gpus"]), train));
  assert.match(await mixed.text("#moment-title"), /allocated at the peak/);
  assert.match(await mixed.text("#verdict"), /sums over processes and GPUs/);
  await mixed.visit({ layer: "in_use" });
  assert.match(await mixed.text('[data-series="before"]'), /unknown/);
  assert.match(await (await Reader.open(context, writePage("diff", "--range", "backward", train, train))).text("#verdict"), /within the ranges named backward/);
  const failed = await Reader.open(context, writePage("diff", train, source("examples/out_of_memory.db")));
  assert.match(await failed.text(".headline"), /^The later run ended out of memory\./);
});

test("each GPU of a process has its own figures", async (context) => {
  const file = record([scenarios, "two_gpus"]);
  const { devices } = report(file).processes[0];
  assert.equal(devices.length, 2);
  const reader = await open(context, file);
  for (const [place, device] of devices.entries()) {
    await reader.tab.$eval("#place", (picker, index) => {
      picker.selectedIndex = index;
      picker.dispatchEvent(new Event("change"));
    }, place);
    await reader.settled();
    assert.equal(await peakOf(reader, "allocated"), device.allocated.peak_bytes);
    assert.match(await reader.text("#lacks"), /No framework's blocks were seen/);
  }
});

test("unused memory and migrations are shown where they were recorded, and missed where not", async (context) => {
  const reader = await open(context, record(["sh", "-c", '"$0" planted_waste', scenarios], ["--uses"]));
  assert.match(await reader.text("#findings"), /Never used/);
  assert.doesNotMatch(await reader.text("#lacks"), /--uses/);
  assert.match(await (await open(context, record([scenarios, "managed_in_turn"], ["--migrations"]))).text("#findings"), /back and forth/);
  const without = await open(context, record([scenarios, "managed_in_turn"]));
  assert.match(await without.text("#lacks"), /--migrations/);
  await without.visit({ place: 0 });
  assert.match(await without.text("#lacks"), /--uses[^]*--migrations/);
});

test("lost events are stated at the top", async (context) => {
  run([scenarios, "limited_files", 1024], { CUDA_INJECTION64_PATH: `${kit}/prefix/lib/libmemtally.so`, MEMTALLY_OUTPUT: "lost.db", MEMTALLY_RING_SIZE: "256K" });
  const reader = await open(context, "lost.db");
  assert.match(await reader.text("#state.bad"), /INCOMPLETE[^]*events lost/);
  assert.match(await reader.text("#lacks"), /events were lost/);
  assert.equal(await peakOf(reader, "allocated"), report("lost.db").processes[0].devices[0].allocated.peak_bytes);
});

test("a file of nvprof's has a timeline, and says that it has no stacks", async (context) => {
  run(["python3", "-c", "import sqlite3, sys; sqlite3.connect('nvprof.db').executescript(sys.argv[1])", `
    CREATE TABLE StringTable (_id_ INTEGER PRIMARY KEY, value TEXT);
    CREATE TABLE CUPTI_ACTIVITY_KIND_MEMORY (_id_ INTEGER PRIMARY KEY, memoryKind, address, bytes, start, end, allocPC, freePC, processId, deviceId, contextId, name);
    INSERT INTO CUPTI_ACTIVITY_KIND_MEMORY VALUES (1, 3, 4096, 700, 1000, 9000, 20, 21, 77, 0, 1, 0), (2, 3, 8192, 300, 3000, 5000, 10, 11, 77, 0, 1, 0);`]);
  const reader = await open(context, "nvprof.db");
  assert.equal(await peakOf(reader, "allocated"), 1000);
  await reader.visit({ at: 6000 });
  assert.equal(await reader.figure("#moment-title data"), 700);
  assert.match(await reader.text("#lacks"), /nvprof has no call stacks[^]*footprint.*is unknown[^]*size of the card is unknown/);
});

test("every released format has a page, finished or killed", async (context) => {
  for (const format of fs.readdirSync(source("tests/formats")).filter(Number)) {
    fs.cpSync(source(`tests/formats/${format}`), `${folder}/${format}`, { recursive: true });
    for (const file of [`${format}/job.db`, `${format}/killed.db`]) {
      const reader = await open(context, file);
      for (const [index, { devices: [device] }] of report(file).processes.entries()) {
        await reader.visit({ process: index, place: 0, layer: "allocated", colour: "site" });
        assert.deepEqual(await reader.figures("#moment-title data"), device.allocated.count > 0 ? [device.allocated.peak_bytes] : []);
      }
    }
  }
});

test("a program that took no memory has a page that says so", async (context) => {
  const reader = await open(context, record([scenarios, "nothing"]));
  assert.deepEqual(await reader.texts("#sites, [data-layer=allocated]"), []);
  assert.match(await reader.text("#story"), /exited normally/);
});

test("names from the program stay text", async (context) => {
  const name = "</script><img src=x onerror=alert(1)><!--%DATA%";
  const script = `import sys; sys.path.append("${kit}/scripts"); import driver; exec(compile("driver.allocate(1 << 30)", sys.argv[1][8:], "exec"))`;
  const file = record(["sh", "-c", '"$0" acts "$1"; python3 -c "$2" "$1"', scenarios, name, script]);
  const reader = await open(context, file, { address: "process=1&colour=site" });
  for (const part of ["#flame", "#sites", "#blocks", "#legend .name"]) assert.match(await reader.text(part), /<img src=x/, part);
  await reader.visit({ process: 0, search: name });
  const [start, end] = await reader.tab.evaluate(() => page.view.process.ranges[0]);
  await reader.tab.mouse.move(...await reader.placeOf((start + end) / 2));
  assert.ok((await reader.text("#pointed")).includes(`In ${name}`));
  const comparison = await Reader.open(context, writePage("diff", record([scenarios, "tiny"]), file));
  assert.match(await comparison.text("#sites"), /<img src=x/);
  for (const each of [reader, comparison]) assert.equal(await each.tab.$("img"), null);
});

for (const [what, rounds, options] of [["too long for all its blocks", 620_000, []], ["past the size limit", 150_000, ["--max-size", "1"]]]) {
  test(`a run that is ${what} keeps a spike of one call, and is exact wherever it says so`, async (context) => {
    const file = record([scenarios, "busy", rounds, 9000], options);
    const path = writePage("report", file);
    assert.ok(fs.statSync(path).size < 10e6);
    const reader = await Reader.open(context, path, { address: "colour=site" });
    const { allocated } = report(file).processes[0].devices[0];
    assert.ok(allocated.peak_bytes > 1024 * MiB);
    assert.deepEqual([await reader.figure("#moment-title data"), await reader.tab.evaluate(() => page.chart.content.highest)], [allocated.peak_bytes, allocated.peak_bytes]);
    assert.match(await reader.text("#window"), /single blocks only above the green marks/);
    if (options.length > 0) assert.match(await reader.text("#lacks"), /Single blocks end at .*--max-size/);

    const { stretches, to: end } = await reader.tab.evaluate(() => ({ stretches: page.view.process.stretches, to: page.view.process.to }));
    const random = seeded(8);
    const at = random(stretches[0].from, stretches[0].to);
    await reader.visit({ at });
    assert.equal(await reader.figure("#moment-title data"), report("--to", `${at}ns`, file).processes[0].devices[0].allocated.live_at_end_bytes);
    let elsewhere = at;
    while (stretches.some(({ from, to }) => from <= elsewhere && elsewhere <= to)) elsewhere = random(at, end);
    await reader.visit({ at: elsewhere });
    assert.match(await reader.text('[data-series="allocated"] data'), /^~/);
  });
}
