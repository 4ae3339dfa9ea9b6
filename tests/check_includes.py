#!/usr/bin/env python3
"""Checks that includes run in one direction, as docs/architecture.md describes."""

import functools
import pathlib
import re
import sys

# A folder may include from itself and from those after it in its list. Anything may include from schema/.
FOLDERS = {
    "inject": ["session", "capture", "allocators", "footprint", "cuda", "stacks", "emit", "host"],
    "schema": ["import", "query", "store", "ledger", "events", "base"],
    "tools": ["cli", "launch", "output", "open", "analysis", "simulate"],
}
# The headers of a library, and the folders that may include them.
LIBRARIES = {
    r"cupti|generated_cuda": ("inject/capture/cupti/",),
    r"cuda\.h": ("inject/",),
    r"sqlite3\.h": ("schema/base/",),
    r"schema/base/sqlite|sql/": ("schema/base/", "schema/store/", "schema/query/", "schema/import/", "inject/session/",
                                 "tools/open/", "tools/launch/"),
}


# These read files only through Recording, so they must not reach the store even by way of another header.
READERS = ("tools/analysis/", "tools/output/", "schema/query/recording.hpp")
HIDDEN_FROM_READERS = ("schema/store/", "schema/base/sqlite")


@functools.cache
def includes_of(path):
    return re.findall(r'^#include ["<](.+)[">]', path.read_text(), re.MULTILINE) if path.is_file() else []


def reached_from(root, source):
    reached, pending = set(), [source]
    while pending:
        fresh = set(includes_of(root / pending.pop())) - reached
        reached |= fresh
        pending += fresh
    return reached


def may_include(source, header):
    for pattern, folders in LIBRARIES.items():
        if re.match(pattern, header) and not source.startswith(folders):
            return False
    top, folder = source.split("/")[:2]
    if header.split("/")[0] not in FOLDERS:
        return not header.startswith("tests/")
    its_top, its_folder = header.split("/")[:2]
    if its_top != top:
        return its_top == "schema"
    return its_folder in FOLDERS[top][FOLDERS[top].index(folder):]


def faults_in(root):
    for top, folders in FOLDERS.items():
        for path in sorted((root / top).rglob("*.[ch]pp")):
            source = path.relative_to(root).as_posix()
            if source.split("/")[1] not in folders:
                yield f"{source} lies in none of the folders of {top}/."
                continue
            for header in includes_of(path):
                if not may_include(source, header):
                    yield f"{source} must not include {header}."
            if source.startswith(READERS):
                for header in sorted(reached_from(root, source)):
                    if header.startswith(HIDDEN_FROM_READERS):
                        yield f"{source} must not include {header}, directly or through another header."


if __name__ == "__main__":
    sys.exit("\n".join(faults_in(pathlib.Path(__file__).resolve().parent.parent)) or 0)
