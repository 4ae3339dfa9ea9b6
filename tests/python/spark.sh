#!/usr/bin/env bash
# Runs the manual's queries on local Spark, and compares its answers with DuckDB's. CI does not run this, since it installs
# Spark. Needs tests/run.sh's build.
set -euo pipefail
cd "$(dirname "$0")/../.."
tools/conda_env.sh .deps/spark python=3.12 pyspark openjdk=17 python-duckdb pyarrow pytest pandas
kit=$PWD/build/test-kit
MEMTALLY_TEST_KIT=$kit PYTHONPATH=$kit/prefix/share/memtally/python JAVA_HOME=$PWD/.deps/spark/lib/jvm SPARK_LOCAL_IP=127.0.0.1 \
  PATH=$PWD/.deps/spark/bin:$PATH exec python3 -m pytest -q -p no:cacheprovider tests/python/on_spark.py
