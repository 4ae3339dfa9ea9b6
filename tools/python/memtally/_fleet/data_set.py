"""The files of a data set, which are FOLDER/TABLE/started_on=DATE/part-BATCH.parquet."""

from __future__ import annotations

import datetime
import itertools
import os
from pathlib import Path
from typing import Any

import pyarrow.parquet

from memtally._command import Error
from memtally._fleet.index import Index
from memtally._table import Table

# A batch of this many rows takes about 100 MiB while it waits.
_ROWS_IN_A_BATCH = 250_000
_JOB_COLUMNS = {"job": "text", "source": "text", "started": "timestamp", "program": "text", "command": "text",
                "world_size": "integer"}


def _date_of(process: dict[str, Any]) -> str:
    return datetime.datetime.fromtimestamp(process["started"] // 1_000_000, datetime.timezone.utc).date().isoformat()


class DataSet:
    def __init__(self, folder: str) -> None:
        if "://" in folder:
            raise Error(f"{folder} is no local folder. Write to one, and copy that")
        os.makedirs(folder, exist_ok=True)
        self.folder = Path(folder)
        self.index = Index(folder)
        self._waiting: dict[tuple[str, str], Table] = {}
        self._waiting_rows = 0
        # A run that was killed may have written some files of a batch that the index does not have.
        for unfinished in self.folder.glob(f"*/*/*{self._file_name()}*"):
            unfinished.unlink()

    def add(self, path: str, tables: dict[str, Table]) -> bool:
        """Adds the processes of one recording that are new. Returns whether there were any."""
        processes = {row["process"]: row for row in tables["processes"].rows()}
        jobs = {name: self.index.job_of(name) for name in processes}
        new = {name: process for name, process in processes.items() if jobs[name] is None}
        if new:
            job = next(filter(None, jobs.values()), None) or self._job_for(path, list(new.values()))
            for process in new.values():
                self.index.add_process(process, job)
            for name, table in tables.items():
                self._add_rows(name, table, job, {each: _date_of(process) for each, process in new.items()})
        self.index.add_source(path)
        if self._waiting_rows >= _ROWS_IN_A_BATCH:
            self.write_batch()
        return bool(new)

    def write_batch(self) -> None:
        for (name, date), table in self._waiting.items():
            # An engine needs one file to learn the columns from, even of a table that has no rows.
            if not table["job"] and any(self.folder.glob(f"{name}/*/*.parquet")):
                continue
            path = self.folder / name / f"started_on={date}" / self._file_name()
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_name(f".{path.name}.draft")
            with draft.open("wb") as file:
                pyarrow.parquet.write_table(table.to_arrow(), file)
                file.flush()
                os.fsync(file.fileno())
            draft.rename(path)
        self.index.end_batch()
        self._waiting.clear()
        self._waiting_rows = 0

    def _file_name(self) -> str:
        return f"part-{self.index.batch:08}.parquet"

    def _job_for(self, path: str, processes: list[dict[str, Any]]) -> str:
        first = min(processes, key=lambda process: (process["launcher"], process["rank"] is None, process["started"]))
        known = self.index.job_that_lacks(first, path) if first["rank"] is not None else None
        if known is not None:
            return known
        self.index.add_job(first, path)
        row = {**first, "job": first["process"], "source": os.fsencode(os.path.abspath(path)).decode(errors="replace")}
        jobs = self._waiting.setdefault(("jobs", _date_of(first)), Table(_JOB_COLUMNS))
        for name, column in jobs.items():
            column.append(row[name])
        return str(first["process"])

    def _add_rows(self, name: str, table: Table, job: str, dates: dict[str, str]) -> None:
        """`dates` has the processes whose rows are wanted."""
        for date in set(dates.values()):
            waiting = self._waiting.setdefault((name, date), Table({"job": "text", **table.types}))
            is_wanted = [dates.get(process) == date for process in table["process"]]
            for column, cells in table.items():
                waiting[column].extend(itertools.compress(cells, is_wanted))
            waiting["job"].extend([job] * sum(is_wanted))
            self._waiting_rows += sum(is_wanted)
