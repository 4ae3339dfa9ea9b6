#!/usr/bin/env python3
"""measure.py MEMTALLY SET OUT [JOB...]: records each job in the folder SET on a GPU, and measures it without memtally.

The archive OUT gets the recordings, and a file JOB.json with the measured truth, which score.py compares them with.
Comments at the top of a job say what to do with it:

    # sizes: 2 4      It is recorded at each, and measured at the last. With two, also at 2 and 12 times the last.
    # changes: a b    It is also run with each of these pieces of advice followed.
    # warm up         Its first run at a size compiles it, and is not used.
    # uneven          It runs under some limits and fails under higher ones, so the highest that fails is looked for.
    # alone           It needs the whole card.

A job that does not use PyTorch leaves its own figures in the variable `peaks`.
"""

import concurrent.futures
import json
import multiprocessing
import os
import pathlib
import re
import runpy
import shutil
import sqlite3
import subprocess
import sys
import threading
import traceback

MIB = 1 << 20
EXPANDABLE = "expandable_segments:True"
SETTINGS = ("", EXPANDABLE, "max_split_size_mb:128", "roundup_power2_divisions:4")
# Recordings hold the paths of their programs, so those run from a folder with a neutral name.
WORK = pathlib.Path("/tmp/accuracy")

# Each run is a child of one process that has imported the frameworks already, but has not started CUDA.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["torch", "torch._dynamo", "torchvision", "timm", "lightning", "peft",
                                  "transformers.modeling_utils", "transformers.generation.utils"])
free_cores = threading.Semaphore(os.cpu_count() - 2)
# More runs than this at the largest size could fill the card, and so change each other's figures.
large_runs = threading.Semaphore(2)


def run_in_child(script, arguments, setting, limit, answer):
    import torch

    sys.argv = [str(script), *map(str, arguments)]
    os.environ["JOB_LIMIT"] = str(limit)
    try:
        if setting:
            torch._C._accelerator_setAllocatorSettings(setting)
        if limit and "import torch" in script.read_text():
            torch.cuda.set_per_process_memory_fraction(limit / torch.cuda.mem_get_info()[1])
        peaks = runpy.run_path(str(script), run_name="__main__").get("peaks")
        answer.send(peaks or {"in_use": torch.cuda.max_memory_allocated(),
                              "reserved": torch.cuda.max_memory_reserved()})
    except Exception:
        if not limit or not re.search("out of memory|unable to find an engine", traceback.format_exc(), re.IGNORECASE):
            raise
        answer.send(None)


def run(script, *arguments, setting="", limit=0):
    """Returns the peaks of one run without memtally, or None if it ran out of memory under the limit."""
    with free_cores:
        ours, theirs = processes.Pipe(duplex=False)
        child = processes.Process(target=run_in_child, args=(script, arguments, setting, limit, theirs))
        child.start()
        theirs.close()
        child.join()
        return ours.recv()


def run_large(script, size):
    with large_runs:
        return run(script, size)


def bisect(runs_within, too_small, enough):
    while enough - too_small > max(enough // 200, 2 * MIB):
        middle = (too_small + enough) // 2
        too_small, enough = (too_small, middle) if runs_within(middle) else (middle, enough)
    return enough


def endless_and_smallest(script, size, setting):
    """Bisects the limit on the cache to within half a percent."""
    peaks = run(script, size, setting=setting)
    if setting not in ("", EXPANDABLE):
        return peaks

    def runs_within(limit):
        return run(script, size, setting=setting, limit=limit) is not None

    smallest = bisect(runs_within, peaks.get("in_use", 0) - 2 * MIB, peaks["reserved"] + 64 * MIB)
    if words_after(script, "uneven") is not None:
        step = smallest // 50
        limits = range(smallest + step, min(peaks["reserved"], smallest * 3 // 2), step)
        with concurrent.futures.ThreadPoolExecutor(8) as pool:
            failing = [limit for limit, runs in zip(limits, pool.map(runs_within, limits)) if not runs]
        if failing:
            smallest = bisect(runs_within, failing[-1], failing[-1] + step)
    return {**peaks, "smallest": smallest}


def roles_at_peak(recording, notes):
    """Adds up the tensors that the job noted, if their blocks were live at the in-use peak."""
    database = sqlite3.connect(recording)
    (peak,) = database.execute("SELECT peakTime FROM Account WHERE layer = 'in_use'").fetchone()
    live = {address: (start, end or 1 << 63) for address, start, end in database.execute(
        "SELECT address, start, end FROM FrameworkBlock WHERE start <= ? AND (end = 0 OR end > ?)", [peak, peak])}
    found = {"weights": {}, "gradients": {}, "optimizer": {}}
    for note in map(json.loads, notes.read_text().splitlines()):
        for role, tensors in note["tensors"].items():
            for address, size in tensors.items():
                start, end = live.get(int(address), (0, 0))
                if start < note["time"] < end:
                    found[role][address] = size
        found["gradients"]["buckets"] = note["bucket_bytes"]
    database.close()
    return {role: sum(tensors.values()) for role, tensors in found.items()}


def record(memtally, script, size, setting=""):
    name = f"{script.stem}-{size}{'-expandable' if setting else ''}"
    notes = WORK / f"{name}.notes"
    with free_cores:
        subprocess.run([memtally, "run", "--quiet", "-o", f"{name}.db", "--", sys.executable, script, str(size)],
                       env=dict(os.environ, JOB_NOTES=str(notes), PYTORCH_CUDA_ALLOC_CONF=setting), check=True)
    return roles_at_peak(f"{name}.db", notes) if notes.exists() else None


def words_after(script, key):
    found = re.search(rf"^# {key}:?(.*)$", script.read_text(), re.MULTILINE)
    return found[1].split() if found else None


def measure(memtally, script):
    sizes = [int(word) for word in words_after(script, "sizes")]
    size = sizes[-1]
    larger = [2 * size, 12 * size] if len(sizes) == 2 else []
    is_pytorch = "import torch" in script.read_text()
    changes = words_after(script, "changes") or []
    with concurrent.futures.ThreadPoolExecutor(1 if words_after(script, "alone") is not None else 16) as pool:
        if words_after(script, "warm up") is not None:
            list(pool.map(lambda each: run(script, each), sizes + larger))
        jobs = {
            "settings": {each: pool.submit(endless_and_smallest, script, size, each)
                         for each in (SETTINGS if is_pytorch else SETTINGS[:1])},
            "roles": {each: pool.submit(record, memtally, script, each) for each in sizes},
            "larger": {each: pool.submit(run_large, script, each) for each in larger},
            "changes": {each: pool.submit(run, script, size, each) for each in changes if each != "allocator_setting"},
        }
        if "allocator_setting" in changes:
            pool.submit(record, memtally, script, size, EXPANDABLE).result()
        truth = {part: {key: job.result() for key, job in each.items()} for part, each in jobs.items()}
    script.with_suffix(".json").write_text(json.dumps({"sizes": sizes, "advice": changes, **truth}, indent=1))
    print(script.stem, "is measured.", flush=True)


def main(memtally, folder, out, *names):
    memtally, folder, out = (pathlib.Path(path).resolve() for path in (memtally, folder, out))
    shutil.rmtree(WORK, ignore_errors=True)
    shutil.copytree(folder, WORK)
    shutil.copy(pathlib.Path(__file__).with_name("common.py"), WORK)
    os.chdir(WORK)
    sys.path.insert(0, str(WORK))
    os.environ.update(OMP_NUM_THREADS="1", PYTORCH_NVML_BASED_CUDA_CHECK="1", TORCHINDUCTOR_COMPILE_THREADS="2")
    scripts = [WORK / path.name for path in sorted(folder.glob("*.py")) if not names or path.stem in names]
    failures = 0
    for is_alone in (False, True):
        with concurrent.futures.ThreadPoolExecutor(1 if is_alone else len(scripts)) as pool:
            jobs = {script: pool.submit(measure, memtally, script) for script in scripts
                    if (words_after(script, "alone") is not None) == is_alone}
        for script, job in jobs.items():
            if job.exception():
                print(f"{script.name} failed: {job.exception()!r}")
                failures += 1
    subprocess.run(["tar", "-cJf", out, "--sort=name", "--owner=0", "--group=0", "--numeric-owner",
                    *sorted(path.name for path in WORK.iterdir() if path.suffix in (".db", ".json"))], check=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
