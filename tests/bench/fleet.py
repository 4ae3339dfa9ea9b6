"""fleet.py [COUNT...]: the time and memory that so many recordings take to become Parquet. Needs pyarrow."""

import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time

from common import KIT, MEMTALLY, run, show

EXAMPLES = KIT / "prefix/share/doc/memtally/examples"


def make_fleet(count):
    """The recordings are copies of two examples, each with an id of its own, over thirty days."""
    os.makedirs("runs")
    for name in ("spike", "out_of_memory"):
        run([MEMTALLY, "merge", "-o", f"{name}.db", EXAMPLES / f"{name}.db"])
    for number in range(count):
        database = sqlite3.connect(shutil.copy("spike.db" if number % 2 else "out_of_memory.db", f"runs/{number}.db"))
        database.executescript(f"""PRAGMA synchronous = OFF;
            UPDATE Process SET recordingId = '{number:032x}', start = start - {number % 30} * 86400000000000""")
        database.close()


def convert():
    """Returns the seconds, and the most MiB that the converter held."""
    start = time.monotonic()
    process = subprocess.Popen([sys.executable, "-m", "memtally", "parquet", "-o", "fleet", "runs"],
                               env=dict(os.environ, PYTHONPATH=KIT / "prefix/share/memtally/python"))
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.monotonic() - start, usage.ru_maxrss / 1024


first_pace = None
for count in map(int, sys.argv[1:] or (1000, 10_000)):
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        make_fleet(count)
        seconds, memory = convert()
        first_pace = first_pace or seconds / count
        show(f"{count:,} recordings", f"{seconds:.1f} s, {memory:.0f} MiB, {seconds / count / first_pace:.2f}x each")
        show("  again, with nothing new", f"{convert()[0]:.1f} s")
