"""on_gpu.py [--rounds N] [PART...]: each way of capture against a bare run, nsys and PyTorch's snapshot."""

import argparse
import glob
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from common import (CORES, KIT, MEMTALLY, WAYS, checked_device, last_json, pinned, recorded, rotated, run, show,
                    summary)

CALLS = KIT / "bin/calls"
STEP = ["python3", KIT / "bench/step.py"]
NSYS = shutil.which("nsys") or glob.glob("/opt/nvidia/nsight-compute/*/host/target-linux-x64/nsys")[0]
PINNED = pinned(CORES[-4:])
# nsys takes much longer to write its trace than the program takes to run. It does so on these cores, meanwhile.
SPARE = CORES[:-4]
writing_traces = []


def wrappers():
    nsys = [NSYS, "profile", "--trace=cuda", "--cuda-memory-usage=true", "--sample=none", "--cpuctxsw=none"]
    ours = {way: recorded(f"{way}.db", way) for way in WAYS}
    return {"bare": [], **ours, "nsys": [*nsys, "--force-overwrite=true", "-o", "app"]}


def measure(tool, arguments):
    if tool != "nsys":
        return last_json(run([*PINNED, *wrappers()[tool], CALLS, *arguments]))
    nsys = subprocess.Popen([*pinned(SPARE or CORES), *wrappers()[tool], *PINNED, CALLS, *arguments], text=True,
                            cwd=tempfile.mkdtemp(dir="."), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    result = last_json(next(line for line in nsys.stdout if line.startswith("{")))
    writing_traces.append(threading.Thread(target=nsys.communicate))
    writing_traces[-1].start()
    if not SPARE:
        writing_traces[-1].join()
    return result


def show_added(what, results, key, unit, scale=1):
    def added(tool):
        return [(result[tool][key] - result["bare"][key]) / scale for result in results]

    show(f"{what}, bare, {unit}", summary([result["bare"][key] / scale for result in results], 0))
    show("  added by nsys", summary(added("nsys"), 0))
    for way in WAYS:
        show(f"  added by {way}", summary(added(way), 0))
        show("    over what nsys adds", summary([ours / theirs for ours, theirs in zip(added(way), added("nsys"))]))


def calls(rounds):
    results = []
    for turn in range(rounds):
        results.append({tool: measure(tool, ["speed", "1000000"]) for tool in rotated(list(wrappers()), turn)})
        print(f"Round {turn + 1}:", results[-1], file=sys.stderr, flush=True)
        for way in WAYS:
            own, device = results[-1][way], checked_device(f"{way}.db")
            assert device["launches"] == {"kernels": own["kernels"], "graphs": own["graphs"]}
            assert device["allocated"]["count"] == own["blocks"] and device["allocated"]["peak_bytes"] == 2 * 4096
    show_added("Kernel launch", results, "launch", "ns")
    show_added("cudaMallocAsync + cudaFreeAsync", results, "pair", "ns")
    show_added("cudaMalloc + cudaFree of 4 KiB", results, "plain", "ns")
    for tool in (*WAYS, "nsys"):
        ratios = [each[tool]["graph"] / each["bare"]["graph"] for each in results]
        show(f"Graph replay, {tool} over bare", summary(ratios, 3))


def start(rounds):
    def timed(tool):
        began = time.monotonic_ns()
        return {"start": measure(tool, ["ready"])["ready"] - began}

    results = [{tool: timed(tool) for tool in rotated(list(wrappers()), turn)} for turn in range(rounds)]
    show_added("Start-up until CUDA is ready", results, "start", "ms", 1e6)


def memory(_):
    bare = measure("bare", ["memory", "1000"])
    for way in WAYS:
        own = measure(way, ["memory", "30000"])
        assert checked_device(f"{way}.db")["launches"]["graphs"] == own["graphs"]
        taken = [(own[when] - bare["before"]) / 2**20 for when in ("before", "after")]
        show(f"GPU memory taken by {way}, MiB",
             f"{taken[0]:.0f} at first, {taken[1]:.0f} after {own['graphs'] * 100:,} graph kernels")


def steps(job, count):
    job.stdin.write(f"{count}\n")
    job.stdin.flush()


def step_time(job):
    return float(next(line for line in job.stdout if line.startswith("step ")).split()[1])


class Round:
    """A fresh process for each variant. These take turns on the same cores, in short bursts."""

    def __init__(self, commands, cores):
        self.folder = tempfile.mkdtemp(dir=".")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
        self.jobs = {tool: subprocess.Popen([*pinned(cores), *command], cwd=self.folder, process_group=0, **pipes)
                     for tool, command in commands.items()}
        for job in self.jobs.values():
            steps(job, 20)

    def signal(self, number):
        for job in self.jobs.values():
            os.killpg(job.pid, number)

    def bursts(self):
        return [{tool: steps(self.jobs[tool], 10) or step_time(self.jobs[tool])
                 for tool in rotated(list(self.jobs), turn)} for turn in range(12)]

    def finish(self):
        outputs = {tool: job.communicate()[0] for tool, job in self.jobs.items()}
        for way in set(WAYS) & set(self.jobs):
            in_use = checked_device(f"{self.folder}/{way}.db")["in_use"]
            assert {"peak": in_use["peak_bytes"], "blocks": in_use["count"]} == last_json(outputs[way])
        if os.path.exists(f"{self.folder}/uses.db"):
            assert checked_device(f"{self.folder}/uses.db")["unused"]["tight_peak_bytes"] > 0


def timed_rounds(commands, count):
    """Starting takes longer than measuring, so several rounds start at once, each on four cores of its own.
    While one is timed, the others are stopped."""
    groups = [CORES[first:first + 4] for first in range(0, max(len(CORES) - 3, 1), 4)]
    for done in range(0, count, len(groups)):
        rounds = [Round(commands, cores) for cores in groups[:count - done]]
        for each in rounds:
            for job in each.jobs.values():
                step_time(job)
        for each in rounds:
            each.signal(signal.SIGSTOP)
        for each in rounds:
            each.signal(signal.SIGCONT)
            yield each.bursts()
            each.signal(signal.SIGSTOP)
        for each in rounds:
            each.signal(signal.SIGCONT)
        with ThreadPoolExecutor() as pool:
            list(pool.map(Round.finish, rounds))


def compare_steps(what, commands, count):
    rounds = list(timed_rounds(commands, count))
    bare = [statistics.median(burst["bare"] / 1e6 for burst in bursts) for bursts in rounds]
    show(f"{what}, bare, ms", summary(bare, 1))
    for tool in list(commands)[1:]:
        ratios = [statistics.median(burst[tool] / burst["bare"] for burst in bursts) for bursts in rounds]
        show(f"  {tool} over bare", summary(ratios, 3))


def under_each_tool(job, tools=("bare", *WAYS, "nsys")):
    return {tool: [*wrappers()[tool], *job] for tool in tools}


def step(rounds):
    compare_steps("Training step", under_each_tool(STEP) | {"snapshot": [*STEP, "snapshot"]}, rounds)


def decode(rounds):
    compare_steps("Decoding step", under_each_tool([*STEP, "decode"], ("bare", *WAYS)), rounds)


def uses(rounds):
    with_uses = {"cupti with --uses": ["env", "MEMTALLY_USES=1", *recorded("uses.db"), *STEP]}
    compare_steps("Training step", under_each_tool(STEP, ("bare", "cupti")) | with_uses, rounds)


def compare_jax_steps(batch, rounds):
    job = ["env", "XLA_PYTHON_CLIENT_MEM_FRACTION=0.04", f"JAX_COMPILATION_CACHE_DIR={os.getcwd()}/compiled",
           "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS=0", "python3", KIT / "bench/step_jax.py", str(batch)]
    # XLA chooses its kernels by timing them. So the step is compiled once, and every variant runs the same kernels.
    run(job, input="1\n")
    commands = under_each_tool(job, ("bare", *WAYS)) | {"a bare subscription to CUPTI": [*job, "subscribe"]}
    compare_steps(f"Training step in JAX, batch {batch}", commands, rounds)


def jax(rounds):
    """The host sets the pace of this step."""
    compare_jax_steps(2048, rounds)


def jax_large(rounds):
    """The GPU sets the pace of this one."""
    compare_jax_steps(16384, rounds)


def ending(_):
    waits = []
    for _ in range(3):
        job = ["sh", "-c", '"$@" >/dev/null; date +%s%N', "sh", *STEP]
        command = [*PINNED, MEMTALLY, "run", "--force", "-o", "app.db", "--", *job]
        ended = run(command, input="20\n", stderr=subprocess.DEVNULL)
        waits.append((time.time_ns() - int(ended)) / 1e9)
        assert checked_device("app.db")["in_use"]["peak_sites"][0]["stack"][0]["function"]
    show("From the end of a PyTorch job to its report, s", summary(waits))


parts = {part.__name__: part for part in (calls, start, memory, step, decode, uses, jax, jax_large, ending)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rounds", type=int, default=7)
parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
options = parser.parse_args()
print(run(["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]), end="")
print(run([NSYS, "--version"]), end="")
with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    for name in options.parts or parts:
        parts[name](options.rounds)
        for thread in writing_traces:
            thread.join()
