"""A small fleet on the fake driver, and the manual's queries with the answers that it must give."""

import json
import re
import sqlite3
import sys

from conftest import SOURCE

TABLES = ("jobs", "processes", "sites", "timelines", "refusals")
JOB = """
    import os, torch
    weights = torch.empty(int(os.environ["MIB"]) << 20, torch.uint8, "cuda")
    batch = torch.empty(64 << 20, torch.uint8, "cuda")
"""


def record(here, name, mib, days_ago=0, program="train.py", **variables):
    """Its process is made to have lasted an hour."""
    here.write(program, JOB)
    here.memtally("run", "-q", "-o", name, "--", sys.executable, program, MIB=str(mib), **variables)
    path = next(here.folder.glob(name.replace(".db", f".rank{variables['RANK']}.db") if variables else name))
    with sqlite3.connect(path) as database:
        database.execute("UPDATE Process SET start = start - :ago, end = start - :ago + 3600000000000",
                         {"ago": days_ago * 86_400 * 10**9})
    database.close()
    return path


def record_fleet(here):
    record(here, "runs/old/a.db", 1024, days_ago=9)
    record(here, "runs/new/a.db", 3072)
    for rank in range(4):
        record(here, "runs/b.db", 30720 if rank == 2 else 10240, program="serve.py", RANK=str(rank), WORLD_SIZE="4")


def convert(here, *arguments, **options):
    return here.run(sys.executable, "-m", "memtally", "parquet", "-o", "fleet", *arguments, **options).stderr


def manual_blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", (SOURCE / "docs/fleet.md").read_text(), re.DOTALL)


def queries():
    return manual_blocks("SQL")


def connect(engine):
    """Runs the manual's own set-up for DuckDB or Spark, and returns a function from a query to its rows."""
    names = {}
    exec(next(block for block in manual_blocks("python") if f"import {engine}" in block or f"from {engine}" in block),
         names)

    def rows(query):
        found = names["duckdb"].sql(query).fetchall() if engine == "duckdb" else names["spark"].sql(query).collect()
        return json.loads(json.dumps([list(row) for row in found], default=float))

    return rows
