"""A recording, and the command's answers about it."""

from __future__ import annotations

import html
import json
import os
from typing import Any, Sequence, Union

from memtally._command import run
from memtally._table import Table, read_tables

PathName = Union[str, "os.PathLike[str]"]
_OPTION_NAMES = {"start": "from", "end": "to"}


def _as_option(value: object) -> str:
    if isinstance(value, (list, tuple)):
        return ",".join(map(str, value))
    return f"{value:.9f}" if isinstance(value, float) else str(value)


def open(path: PathName | Sequence[PathName], *more_paths: PathName) -> Recording:
    """Opens a recording, several of one job, or a folder of them. Raises `Error` if one cannot be read."""
    return Recording([*([path] if isinstance(path, (str, os.PathLike)) else path), *more_paths])


class Recording:
    """Each method runs the command, and so gives the latest figures of a job that is still running.

    The methods take the command's filters as keywords: `pid`, `device`, `range`, and `start` and `end` for
    `--from` and `--to`. A time is a number of seconds, or a text such as "800ms".
    """

    def __init__(self, paths: Sequence[PathName]) -> None:
        self.paths = [os.path.expanduser(os.fsdecode(path)) for path in paths]
        self._folder = None if all(map(os.path.isabs, self.paths)) else os.getcwd()
        self._ask("leaks", top=0)

    def report(self, top: int | None = None, **filters: object) -> dict[str, Any]:
        """Returns what `memtally report --json` prints."""
        return self._ask("report", top=top, **filters)

    def leaks(self, top: int | None = None, suppressions: PathName | None = None, **filters: object) -> dict[str, Any]:
        """Returns what `memtally leaks --json` prints."""
        return self._ask("leaks", top=top, suppressions=suppressions and os.path.abspath(suppressions), **filters)

    def fit(self, card: str | float | None = None, sizes: Sequence[int] | str | None = None,
            at: int | None = None, **filters: object) -> dict[str, Any]:
        """Returns what `memtally fit --json` prints. `card` is a size such as "24GiB", or a number of bytes."""
        return self._ask("fit", card=int(card) if isinstance(card, float) else card, sizes=sizes, at=at, **filters)

    def blocks(self, layer: str | None = None, **filters: object) -> Table:
        """Returns a row for each block, of one layer or of all."""
        return read_tables(self._run("export", format="blocks", output="-", layer=layer, **filters))["blocks"]

    def sites(self, layer: str | None = None, **filters: object) -> Table:
        """Returns a row for each site, of one layer or of all."""
        return read_tables(self._run("export", format="tables", output="-", layer=layer, **filters))["sites"]

    def html(self, **filters: object) -> str:
        """Returns the page that `memtally report --html` writes."""
        return self._run("report", html="-", **filters).decode()

    def __str__(self) -> str:
        return self._run("report").decode()

    def __repr__(self) -> str:
        return f"memtally.open({', '.join(map(repr, self.paths))})"

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles and scripts apart from the notebook's.
        return ('<iframe title="memtally" sandbox="allow-scripts" style="width: 100%; height: 900px; border: 0" '
                f'srcdoc="{html.escape(self.html())}"></iframe>')

    def _ask(self, command: str, **options: object) -> dict[str, Any]:
        answer: dict[str, Any] = json.loads(self._run(command, "--json", **options))
        return answer

    def _run(self, *words: str, **options: object) -> bytes:
        given = [f"--{_OPTION_NAMES.get(name, name)}={_as_option(value)}"
                 for name, value in options.items() if value is not None]
        return run([*words, *given, "--", *self.paths], self._folder)
