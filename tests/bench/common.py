"""What the benchmarks share."""

import json
import os
import pathlib
import random
import statistics
import subprocess

KIT = pathlib.Path(__file__).resolve().parent.parent
MEMTALLY = str(KIT / "prefix/bin/memtally")
WAYS = ("cupti", "direct")
CORES = sorted(os.sched_getaffinity(0))


def recorded(output, way="cupti"):
    return [MEMTALLY, "run", "--force", "--quiet", "--capture", way, "-o", str(output), "--"]


def pinned(cores):
    return ["taskset", "-c", ",".join(map(str, cores))]


def last_json(text):
    return json.loads([line for line in text.splitlines() if line.startswith("{")][-1])


def run(command, **options):
    return subprocess.run(list(map(str, command)), check=True, text=True, stdout=subprocess.PIPE, **options).stdout


def checked_device(recording, keeps_launches=True):
    """The one GPU of a recording's one process. Nothing may be lost, as a rule not even a launch's row."""
    job = json.loads(run([MEMTALLY, "report", "--json", "--top", "1", recording]))
    assert job["complete"] and not (keeps_launches and "too fast" in str(job["warnings"])), job["warnings"]
    (process,) = job["processes"]
    return process["devices"][0]


def summary(values, digits=2):
    """The median, with its 95% interval by the bootstrap."""
    generator = random.Random(0)
    medians = sorted(statistics.median(generator.choices(values, k=len(values))) for _ in range(2000))
    return f"{statistics.median(values):.{digits}f} ({medians[50]:.{digits}f} to {medians[-51]:.{digits}f})"


def show(what, text):
    print(f"{what:<58}{text}", flush=True)


def rotated(names, turn):
    """So that no variant always runs first."""
    return names[turn % len(names):] + names[:turn % len(names)]
