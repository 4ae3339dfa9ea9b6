"""Finds recordings, has the command summarise them on every core, and adds them to a data set."""

from __future__ import annotations

import collections
import os
import sqlite3
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Iterable, Iterator

from memtally._command import Error, run
from memtally._fleet.data_set import DataSet
from memtally._table import Table, read_tables

# More commands than this would only wait for the one thread that takes their rows.
_MOST_COMMANDS = 8


def _tell(message: str) -> None:
    print("memtally:", "".join(each if each.isprintable() else ascii(each)[1:-1] for each in message), file=sys.stderr)


def _is_being_written(path: str, tables: dict[str, Table]) -> bool:
    return "running" in tables["processes"]["ended"] and (not os.path.isfile(path) or os.path.exists(path + "-ring"))


class _Conversion:
    def __init__(self, data_set: DataSet) -> None:
        self.data_set = data_set
        self.added = self.known = self.running = self.unreadable = 0

    def oldest_first(self, arguments: Iterable[str]) -> Iterator[str]:
        """In this order, the ranks of one job come before those of the next. SQLite sorts on disk if need be."""
        found = sqlite3.connect("")
        found.execute("CREATE TABLE found (modified REAL, path BLOB)")
        found.executemany("INSERT INTO found VALUES (?, ?)", (
            (os.path.getmtime(path) if os.path.exists(path) else 0, os.fsencode(path))
            for argument in arguments for path in self.recordings_in(argument)))
        return (os.fsdecode(path) for path, in found.execute("SELECT path FROM found ORDER BY modified, path"))

    def recordings_in(self, path: str, outer_folders: tuple[str, ...] = ()) -> Iterator[str]:
        """A folder is listed one name at a time. A parts folder is one recording."""
        if not os.path.isdir(path) or path.rstrip("/").endswith(".parts"):
            yield path
            return
        if os.path.realpath(path) in outer_folders:
            return
        try:
            with os.scandir(path) as entries:
                for entry in entries:
                    if entry.name.startswith(".") or entry.name.endswith(".earlier.parts"):
                        continue
                    if entry.name.endswith((".db", ".parts")) or entry.is_dir():
                        yield from self.recordings_in(entry.path, (*outer_folders, os.path.realpath(path)))
        except OSError as error:
            self.note_unreadable(f"{path}: {error.strerror}")

    def note_unreadable(self, message: str) -> None:
        self.unreadable += 1
        _tell(message)

    def take(self, path: str, exported: Future[bytes]) -> None:
        try:
            tables = read_tables(exported.result())
        except Error as error:
            self.note_unreadable(str(error) if path in str(error) else f"{path}: {error}")
            return
        if _is_being_written(path, tables):
            self.running += 1
            _tell(f"{path} is still being recorded, and is left for a later run")
        elif self.data_set.add(path, tables):
            self.added += 1
        else:
            self.known += 1

    def add_all(self, arguments: Iterable[str]) -> None:
        workers = min(len(os.sched_getaffinity(0)), _MOST_COMMANDS)
        pending: collections.deque[tuple[str, Future[bytes]]] = collections.deque()
        with ThreadPoolExecutor(workers) as pool:
            for path in self.oldest_first(arguments):
                if self.data_set.index.has_source(path):
                    self.known += 1
                    continue
                pending.append((path, pool.submit(run, ["export", "--format=tables", "--output=-", "--", path])))
                if len(pending) > 2 * workers:
                    self.take(*pending.popleft())
            while pending:
                self.take(*pending.popleft())
        self.data_set.write_batch()


def convert(arguments: Iterable[str], folder: str) -> bool:
    """Returns whether every recording could be read."""
    conversion = _Conversion(DataSet(folder))
    conversion.add_all(arguments)
    counts = {"there already": conversion.known, "still running": conversion.running,
              "unreadable": conversion.unreadable}
    if conversion.added == 0 and not any(counts.values()):
        raise Error("no recording was found. In folders, only files whose names end in .db are read")
    _tell(f"added {conversion.added:,} recording{'s' * (conversion.added != 1)} to {folder}"
          + "".join(f", {count:,} {what}" for what, count in counts.items() if count != 0))
    return conversion.unreadable == 0
