// Runs the installed memtally on the fake driver, in a folder that is removed at the end.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import process from "node:process";
import { fileURLToPath } from "node:url";

export const kit = process.env.KIT;
export const scenarios = `${kit}/bin/scenarios`;
export const folder = fs.mkdtempSync(path.join(os.tmpdir(), "memtally-page-"));
export const MiB = 2 ** 20;
export const source = (name) => fileURLToPath(new URL(`../../${name}`, import.meta.url));
process.on("exit", () => fs.rmSync(folder, { recursive: true }));

export function run(command, variables = {}) {
  const env = { PATH: process.env.PATH, LD_LIBRARY_PATH: `${kit}/fake/driver:${kit}/fake/nvml`, CUDA_HOME: `${kit}/fake/toolkit`, ...variables };
  return execFileSync(command[0], command.slice(1).map(String), { cwd: folder, env, maxBuffer: Infinity, stdio: ["ignore", "pipe", "pipe"] });
}

export const memtally = (...words) => run([`${kit}/prefix/bin/memtally`, ...words]);

let files = 0;

/** Returns the name of the new recording. */
export function record(command, options = []) {
  const name = `${++files}.db`;
  memtally("run", "--quiet", "-o", name, ...options, "--", ...command);
  return name;
}

/** Runs `report` or `diff` with --html, and returns the page's path. */
export function writePage(...words) {
  const name = `${folder}/${++files}.html`;
  memtally(...words, "--html", name);
  return name;
}

export const report = (...words) => JSON.parse(memtally("report", "--json", "--top", "10000", ...words));

/** Returns the path of one of the corpus's recordings from a real GPU. */
export function fromCorpus(set, name) {
  run(["tar", "xf", source(`tests/corpus/${set}.tar.xz`), "--wildcards", `*${name}`]);
  return `${folder}/${name}`;
}

/** Returns a seeded source of whole numbers from `least` to `most`. This is Park and Miller's generator. */
export function seeded(seed) {
  return (least, most) => {
    seed = seed * 48271 % 2147483647;
    return least + Math.floor(seed / 2147483647 * (most - least + 1));
  };
}
