"""spark.sh runs this."""

import shutil

import fleet
from conftest import SOURCE


def test_spark_answers_as_duckdb_does(here, monkeypatch):
    monkeypatch.chdir(here.folder)
    fleet.record_fleet(here)
    fleet.convert(here, "runs", shutil.copytree(SOURCE / "examples", "examples"))
    duckdb, spark = fleet.connect("duckdb"), fleet.connect("pyspark")
    for query in fleet.queries() + [f"SELECT count(*), count(DISTINCT job) FROM {table}" for table in fleet.TABLES]:
        assert spark(query.rstrip(";\n")) == duckdb(query) != []
