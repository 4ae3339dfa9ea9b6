"""What a data set holds already. This is kept in SQLite, so that memory does not grow with the data set."""

from __future__ import annotations

import os
import re
import sqlite3
from typing import Any, Sequence

from memtally._command import Error

# The ranks of one job are taken to start within this many microseconds of each other.
_LONGEST_START = 600_000_000

_TABLES = """
PRAGMA locking_mode = EXCLUSIVE;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS source (path BLOB PRIMARY KEY, size INTEGER, modified INTEGER) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS process (id TEXT PRIMARY KEY, job TEXT, rank INTEGER) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS process_by_job ON process (job, rank);
CREATE TABLE IF NOT EXISTS job (
  id TEXT PRIMARY KEY, command TEXT, world_size INTEGER, started INTEGER, folder BLOB) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS job_by_command ON job (command, world_size, started);
CREATE TABLE IF NOT EXISTS batch (number INTEGER PRIMARY KEY);
COMMIT;
"""

_JOB_THAT_LACKS_RANK = """
SELECT id FROM job
WHERE command = :command AND world_size = :world_size AND started BETWEEN :started - :reach AND :started + :reach
  AND folder = :folder
  AND NOT EXISTS (SELECT 1 FROM process WHERE process.job = job.id AND rank = :rank)
ORDER BY abs(started - :started) LIMIT 1
"""


def _shared_command(process: dict[str, Any]) -> str:
    """Some launchers tell each rank its number on the command line."""
    return re.sub(r" --(local[-_]|node[-_])?rank[= ]\d+", "", process["command"])


def _shared_folder(process: dict[str, Any], path: str) -> bytes:
    """Each node or rank may have a folder of its own, such as out/node3/rank7."""
    names = os.path.dirname(os.path.abspath(path)).split("/")
    own_name = rf"(node|host|rank|worker|gpu)[-_]?\d+|{re.escape(process['host'])}"
    return os.fsencode("/".join(name for name in names if not re.fullmatch(own_name, name)))


def _state_of(path: str) -> tuple[bytes, int, int]:
    status = os.stat(path)
    return os.fsencode(os.path.abspath(path)), status.st_size, status.st_mtime_ns


class Index:
    """Nothing that is added counts until its batch has ended. Only one process at a time can have it open."""

    def __init__(self, folder: str) -> None:
        # Engines pass over names that start with an underscore.
        path = os.path.join(folder, "_index.sqlite")
        if not os.path.exists(path) and os.path.exists(os.path.join(folder, "jobs")):
            raise Error(f"{path} is missing, so what {folder} holds would be added twice. Choose a new folder")
        try:
            self._database = sqlite3.connect(path, timeout=0)
            self._database.executescript(_TABLES)
        except sqlite3.Error as error:
            raise Error(f"{path}: {'another conversion is at work' if 'locked' in str(error) else error}") from None
        if self._value("SELECT 1 FROM job LIMIT 1") and not os.path.exists(os.path.join(folder, "jobs")):
            raise Error(f"the tables in {folder} are gone. To write them again, remove {path} too")
        self.batch: int = self._value("SELECT coalesce(max(number), 0) + 1 FROM batch")

    def end_batch(self) -> None:
        self._database.execute("INSERT INTO batch VALUES (?)", [self.batch])
        self._database.commit()
        self.batch += 1

    def has_source(self, path: str) -> bool:
        query = "SELECT 1 FROM source WHERE path = ? AND size = ? AND modified = ?"
        return os.path.exists(path) and self._value(query, _state_of(path)) is not None

    def add_source(self, path: str) -> None:
        if os.path.exists(path):
            self._database.execute("INSERT OR REPLACE INTO source VALUES (?, ?, ?)", _state_of(path))

    def job_of(self, process: str) -> str | None:
        job: str | None = self._value("SELECT job FROM process WHERE id = ?", [process])
        return job

    def job_that_lacks(self, process: dict[str, Any], path: str) -> str | None:
        """Returns the job to which a rank with a file of its own belongs, if another of its ranks is known."""
        job: str | None = self._value(_JOB_THAT_LACKS_RANK, self._job_row(process, path))
        return job

    def add_job(self, process: dict[str, Any], path: str) -> None:
        self._database.execute("INSERT INTO job VALUES (:process, :command, :world_size, :started, :folder)",
                               self._job_row(process, path))

    def add_process(self, process: dict[str, Any], job: str) -> None:
        self._database.execute("INSERT INTO process VALUES (?, ?, ?)", [process["process"], job, process["rank"]])

    @staticmethod
    def _job_row(process: dict[str, Any], path: str) -> dict[str, Any]:
        return {**process, "command": _shared_command(process), "folder": _shared_folder(process, path),
                "reach": _LONGEST_START}

    def _value(self, query: str, parameters: Sequence[object] | dict[str, Any] = ()) -> Any:
        row = self._database.execute(query, parameters).fetchone()
        return row[0] if row is not None else None
