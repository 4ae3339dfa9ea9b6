"""on_fake.py [PART...]: how memtally's own parts scale, on the fake driver. It needs no GPU, and 4 GiB of disk."""

import argparse
import os
import sqlite3
import subprocess
import tempfile
import time

from common import CORES, KIT, MEMTALLY, WAYS, checked_device, last_json, recorded, rotated, run, show, summary

os.environ.update(LD_LIBRARY_PATH=f"{KIT}/fake/driver:{KIT}/fake/nvml", CUDA_HOME=f"{KIT}/fake/toolkit")
SCENARIOS = KIT / "bin/scenarios"
PEAK_BY_WINDOW = """
WITH steps AS (SELECT allocOrder AS place, bytes FROM FrameworkBlock
               UNION ALL SELECT freeOrder, -bytes FROM FrameworkBlock WHERE end <> 0)
SELECT max(held) FROM (SELECT sum(bytes) OVER (ORDER BY place) AS held FROM steps)"""


def timed(*arguments):
    """The seconds and the MiB that a command of memtally takes."""
    start = time.perf_counter()
    job = subprocess.Popen([MEMTALLY, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(job.pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def train(events, output):
    own = last_json(run([*recorded(output), SCENARIOS, "training", events]))
    # This load is ten times as fast as a training job.
    device = checked_device(output, keeps_launches=False)
    assert (device["in_use"]["count"], device["in_use"]["peak_bytes"]) == (own["blocks"], own["peak"])
    assert device["launches"]["kernels"] == (own["blocks"] - device["in_use"]["live_at_end_bytes"] // 512) // 5
    return own


def threads():
    counts = [count for count in (1, 2, 4, 8) if count < len(CORES) or count == 1]
    rounds = []
    for _ in range(7):
        rounds.append({})
        for count in counts:
            own = last_json(run([*recorded("app.db"), SCENARIOS, "threaded_blocks", count]))
            assert checked_device("app.db")["in_use"]["count"] == own["blocks"]
            rounds[-1][count] = own["nanoseconds"]
    show("Cost of an event on one thread, ns", summary([each[1] for each in rounds], 0))
    for count in counts[1:]:
        show(f"  on {count} threads, over that", summary([each[count] / each[1] for each in rounds]))


def calls():
    count = 300_000
    wrappers = {"bare": [], **{way: recorded(f"{way}.db", way) for way in WAYS}}
    rounds = []
    for turn in range(7):
        rounds.append({tool: last_json(run([*wrappers[tool], SCENARIOS, "timed_calls", count]))
                       for tool in rotated(list(wrappers), turn)})
        for way in WAYS:
            assert checked_device(f"{way}.db", keeps_launches=False)["allocated"]["count"] == 2 * count + 1
    for key, what in (("launch", "A launch"), ("pair", "A pooled pair"), ("plain", "A plain pair")):
        show(f"{what} on the fake driver, bare, ns", summary([each["bare"][key] for each in rounds], 0))
        for way in WAYS:
            show(f"  {way} over bare", summary([each[way][key] / each["bare"][key] for each in rounds]))


def writer():
    for load in ("allocations", "training"):
        rounds = [last_json(run([KIT / "bin/writer_speed", load])) for _ in range(7)]
        show(f"Writer, {load}, rows a second", summary([each["writer"] for each in rounds], 0))
        show("  over a bare insert of the same rows", summary([each["writer"] / each["bare"] for each in rounds]))


def memory():
    bare = last_json(run([SCENARIOS, "training", 1]))["resident_kib"]
    for events in (10_000_000, 100_000_000):
        added = (train(events, "app.db")["resident_kib"] - bare) / 1024
        size = os.path.getsize("app.db") >> 20
        show(f"Host memory added, {events:,} events, MiB", f"{added:.0f}; the file has {size}")


def report():
    peak = train(10_000_000, "app.db")["peak"]
    rounds = []
    for _ in range(3):
        start = time.perf_counter()
        assert sqlite3.connect("app.db").execute(PEAK_BY_WINDOW).fetchone()[0] == peak
        rounds.append((time.perf_counter() - start, *timed("report", "app.db")))
    show("report on 10,000,000 events, s", summary([each[1] for each in rounds]))
    show("  times faster than a window query for the peak", summary([each[0] / each[1] for each in rounds], 0))
    show("  MiB", f"{max(each[2] for each in rounds):.0f}")
    seconds, _ = timed("report", "--html", "app.html", "app.db")
    show("  its page", f"{os.path.getsize('app.html') / 1e6:.1f} MB, in {seconds:.1f} s")


def processes():
    environment = dict(os.environ, CUDA_INJECTION64_PATH=str(KIT / "prefix/lib/libmemtally.so"))
    for count in (64, 640):
        environment["MEMTALLY_OUTPUT"] = f"{count}/%p.db"
        run(["xargs", "-n", 1, "-P", 4, SCENARIOS, "training"], input="5000\n" * count, env=environment)
        timed("report", str(count))
    commands = {"merge": lambda n: ["merge", "--force", "-o", f"{n}.db", n], "report": lambda n: ["report", f"{n}.db"]}
    for name, command in commands.items():
        rounds = [[timed(*command(count))[0] for count in ("64", "640")] for _ in range(5)]
        show(f"{name} of 640 processes, s", summary([each[1] for each in rounds]))
        show("  over that of 64", summary([each[1] / each[0] for each in rounds], 1))


def show_scaling(what, counts, measure):
    """`measure` gives the seconds for a count. Linear work takes as many times longer as the count is larger."""
    rounds = [[measure(count) for count in counts] for _ in range(3)]
    show(f"{what}, {counts[1]:,}, s", summary([each[1] for each in rounds]))
    show(f"  over that of {counts[0]:,}", summary([each[1] / each[0] for each in rounds], 1))


def sites():
    counts = (10_000, 100_000)
    for count in counts:
        for size in (512, 1024):
            run([*recorded(f"{count}-{size}.db"), SCENARIOS, "live_stacks", count, size])
    for command, sizes in (("report", [512]), ("leaks", [512]), ("diff", [512, 1024])):
        def cost(count):
            return timed(command, "--json", *(f"{count}-{size}.db" for size in sizes))
        show_scaling(f"{command} --json by sites", counts, lambda count: cost(count)[0])
        show("  MiB", f"{cost(counts[1])[1]:.0f}")


def refusals():
    counts = (100_000, 1_000_000)
    for count in counts:
        assert subprocess.run([*recorded(f"{count}.db"), SCENARIOS, "many_refusals", str(count), "1"]).returncode == 1
        assert sum(each["count"] for each in checked_device(f"{count}.db")["failures"]) == count
    show_scaling("report by refusals", counts, lambda count: timed("report", f"{count}.db")[0])
    show("  MiB", f"{timed('report', f'{counts[1]}.db')[1]:.0f}")
    show("  the file, MB", f"{os.path.getsize(f'{counts[1]}.db') / 1e6:.1f}")


def ranges():
    commands = {
        "run": lambda n: [*recorded(f"{n}.db")[1:], SCENARIOS, "open_ranges", str(n)],
        "report --from": lambda n: ["report", "--from", "0s", f"{n}.db"],
        "report --html": lambda n: ["report", "--html", "app.html", f"{n}.db"],
        "export to Perfetto": lambda n: ["export", "--format", "perfetto", "-o", "-", f"{n}.db"],
    }
    for name, command in commands.items():
        show_scaling(f"{name} by open ranges", (10_000, 60_000), lambda count: timed(*command(count))[0])


def renames():
    counts = (2_000, 20_000)
    for count in counts:
        for prefix in ("old", "new"):
            run([*recorded(f"{prefix}-{count}.db"), "python3", KIT / "scripts/functions.py", prefix, count, 512])
    show_scaling("diff by renamed functions", counts, lambda n: timed("diff", f"old-{n}.db", f"new-{n}.db")[0])


def fit():
    counts = (100_000, 1_000_000)
    environment = dict(os.environ, PYTHONPATH=KIT / "fake/site-packages")
    for count in counts:
        run([*recorded(f"{count}.db"), "python3", KIT / "scripts/tensors.py", "changing_lengths", count],
            env=environment)
        assert checked_device(f"{count}.db")["in_use"]["count"] == count
    show_scaling("fit by blocks", counts, lambda count: timed("fit", f"{count}.db")[0])
    large = f"{counts[1]}.db"
    rounds = [(timed("fit", large), timed("report", "--html", "app.html", large)) for _ in range(3)]
    show("  over report --html on them", summary([fit[0] / page[0] for fit, page in rounds], 1))
    show("  MiB", f"{rounds[0][0][1]:.0f}")


parts = {part.__name__: part for part in
         (threads, calls, writer, memory, report, processes, sites, refusals, ranges, renames, fit)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
chosen = parser.parse_args().parts or parts
with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    for name in chosen:
        parts[name]()
