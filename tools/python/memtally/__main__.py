"""python -m memtally parquet -o FOLDER FILE..."""

from __future__ import annotations

import argparse
import importlib.util
import signal
import sqlite3
import sys

from memtally._command import Error


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m memtally", description="For all else, see memtally --help.")
    parquet = parser.add_subparsers(required=True, metavar="parquet").add_parser(
        "parquet", help="turn recordings into a data set for DuckDB or Spark",
        description="Adds the recordings that the data set does not have yet. Exits 2 if one cannot be read.")
    parquet.add_argument("-o", "--output", required=True, metavar="FOLDER", help="the data set")
    parquet.add_argument("files", nargs="+", metavar="FILE", help="recordings, or folders to search for *.db")
    options = parser.parse_args()
    try:
        if importlib.util.find_spec("pyarrow") is None:
            raise Error("writing Parquet needs pyarrow. Install it with pip install pyarrow")
        from memtally._fleet.convert import convert

        return 0 if convert(options.files, options.output) else 2
    except (Error, OSError, sqlite3.Error) as error:
        print(f"memtally: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


if __name__ == "__main__":
    sys.exit(main())
