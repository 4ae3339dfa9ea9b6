"""python -m memtally parquet, and the manual's queries in DuckDB."""

import shutil
import sys

import fleet
import pytest
from conftest import COMMAND, KIT, SOURCE, wait_for

import memtally


@pytest.fixture(autouse=True)
def in_workspace(here, monkeypatch):
    monkeypatch.chdir(here.folder)


def counts():
    return [fleet.connect("duckdb")(f"SELECT count(*) FROM {table}")[0][0] for table in fleet.TABLES]


def test_the_manuals_queries_give_the_planted_answers(here):
    fleet.record_fleet(here)
    fleet.convert(here, "runs")
    costs, cards, ranks, grown = map(fleet.connect("duckdb"), fleet.queries())
    line = costs[0][1].removeprefix("serve.py")
    assert line.startswith(":2 in <module>")
    assert costs[:2] == [["serve.py", "serve.py" + line, 1, 60], ["train.py", "train.py" + line, 2, 4]]
    assert [(row[1], row[-1]) for row in cards] == [("train.py", 16), ("train.py", 16), ("serve.py", 40)]
    assert [row[1:] for row in ranks] == [["serve.py", 2, 30.1, 10.1]]
    assert grown == [["train.py", "train.py" + line, 1024, 3072]]


def test_rows_are_the_reports_figures(here):
    fleet.convert(here, shutil.copytree(SOURCE / "examples", "examples"), SOURCE / "tests/snapshots/all.pickle")
    rows = fleet.connect("duckdb")
    for job, source in rows("SELECT job, source FROM jobs"):
        device = memtally.open(source).report()["processes"][0]["devices"][0]
        peak = device["allocated"]["peak_bytes"]
        of_job = f"WHERE job = '{job}'"
        assert rows(f"SELECT allocated_peak_bytes FROM processes {of_job}") == [[peak]]
        assert rows(f"SELECT sum(bytes_at_peak) FROM sites {of_job} AND layer = 'allocated'") == [[peak]]
        assert rows(f"SELECT max(high_bytes) FROM timelines {of_job} AND layer = 'allocated'") == [[peak]]
        assert rows(f"SELECT count(*) FROM refusals {of_job}") == [[len(device["failures"])]]
    assert counts()[0] == 7


def test_a_second_run_adds_only_what_is_new(here):
    first = fleet.record(here, "runs/b.db", 100, RANK="0", WORLD_SIZE="2")
    assert "added 1 recording " in fleet.convert(here, "runs")
    before = counts()
    files = sorted(here.folder.glob("fleet/*/*/*"))
    shutil.copy(first, "runs/copy.db")
    assert "added 0 recordings to fleet, 2 there already" in fleet.convert(here, "runs")
    assert counts() == before and sorted(here.folder.glob("fleet/*/*/*")) == files

    second = fleet.record(here, "runs/b.db", 100, RANK="1", WORLD_SIZE="2")
    here.memtally("merge", "-o", "runs/merged.db", first, second)
    fleet.convert(here, "runs")
    assert counts()[:3] == [1, 2, 2 * before[2]]


def test_an_unreadable_file_is_named_and_the_rest_are_written(here):
    here.record("runs/good.db", "refused")
    here.write("runs/bad.db", "no recording")
    said = fleet.convert(here, "runs", "gone.db", status=2)
    assert "runs/bad.db: " in said and "gone.db: no such file" in said and "2 unreadable" in said
    assert counts()[0] == 1 and counts()[-1] > 0
    assert "no recording was found" in fleet.convert(here, "tmp", status=2)


def test_a_killed_run_leaves_no_rows_twice(here):
    here.record("runs/a.db", "tiny")
    here.write("killed.py", """
        import os
        from memtally._fleet import convert, index
        index.Index.end_batch = lambda self: os._exit(9)
        convert.convert(["runs"], "fleet")
    """)
    here.run(sys.executable, "killed.py", status=9)
    assert list(here.folder.glob("fleet/jobs/*/*.parquet"))
    fleet.convert(here, "runs")
    assert counts()[:2] == [1, 1]


def test_a_running_job_is_left_for_later(here):
    job = here.start(COMMAND, "run", "-q", "-o", "runs/a.db", "--", KIT / "bin/scenarios", "warm_pool")
    wait_for((here.folder / "ready").exists)
    assert "still being recorded" in fleet.convert(here, "runs")
    here.write("stop", "")
    assert job.wait() == 0
    fleet.convert(here, "runs")
    assert fleet.connect("duckdb")("SELECT ended FROM processes") == [["exit"]]


def test_runs_of_one_command_keep_their_own_ranks_in_any_order(here):
    paths = [fleet.record(here, name, mib, RANK=str(rank), WORLD_SIZE="2")
             for name, mib in (("runs/a.db", 100), ("runs/b.db", 200), ("other/a.db", 300)) for rank in (0, 1)]
    fleet.convert(here, paths[0], paths[5])
    fleet.convert(here, paths[3], paths[1], paths[2], paths[4])
    assert fleet.connect("duckdb")(
        "SELECT count(*), count(DISTINCT in_use_peak_bytes) FROM processes GROUP BY job") == [[2, 1]] * 3
