"""The cell magic %%memtally."""

from __future__ import annotations

from typing import Any

from memtally._measurement import measure


def add_cell_magic(shell: Any) -> None:
    def memtally(line: str, cell: str) -> None:
        """Runs the cell and prints how its GPU memory changed. `%%memtally name` also keeps that in a variable."""
        from IPython.core.error import UsageError

        name = line.strip()
        if name and not name.isidentifier():
            raise UsageError(f"%%memtally takes only the name of a variable, and {name!r} is none")
        # The first line stands for the magic's own, so that lines have the numbers that the user sees.
        source = "pass\n" + shell.transform_cell(cell)
        # IPython looks for the semicolon that hides a result only in the outer cell.
        if source.rstrip().endswith(";"):
            source += "\npass"
        with measure() as measured:
            result = shell.run_cell(source)
        if name:
            shell.user_ns[name] = measured
        print(measured)
        if not result.success:
            raise UsageError("the cell has failed, as shown above")

    shell.register_magic_function(memtally, "cell")
