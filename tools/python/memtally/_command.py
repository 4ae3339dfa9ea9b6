"""Runs the memtally command, which works out every answer about a recording."""

from __future__ import annotations

import functools
import os
import shutil
import subprocess
from pathlib import Path
from typing import Sequence


class Error(Exception):
    """A recording is missing or damaged, or a question about it cannot be answered. The text is the command's."""


@functools.lru_cache(maxsize=None)
def command_path() -> str:
    """Returns the command that was installed with this module, whose folder need not be on the PATH."""
    # The farthest case is PREFIX/lib/python3.N/site-packages/memtally.
    for folder in list(Path(__file__).absolute().parents)[1:5]:
        if (folder / "bin/memtally").is_file():
            return str(folder / "bin/memtally")
    found = shutil.which("memtally")
    if found is None:
        raise Error("the memtally command is neither installed beside its Python module nor on the PATH")
    return found


def run(arguments: Sequence[str], folder: str | None = None) -> bytes:
    """Returns what the command prints."""
    done = subprocess.run([command_path(), *arguments], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode != 0:
        # Warnings may come before the error, which is one line.
        lines = os.fsdecode(done.stderr).splitlines() or [f"memtally: the command ended with {done.returncode}"]
        raise Error(lines[-1].replace("memtally: ", "", 1))
    return done.stdout
