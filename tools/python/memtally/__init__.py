"""Reads memtally's recordings, and measures the GPU memory of a stretch of code.

Importing this module starts nothing, and needs no GPU. docs/python-module.md is its manual.
"""

from __future__ import annotations

import sys
from typing import Any

from memtally._command import Error
from memtally._measurement import Change, Layers, Measurement, Site, measure
from memtally._recording import Recording, open
from memtally._table import Table

__all__ = ["Change", "Error", "Layers", "Measurement", "Recording", "Site", "Table", "measure", "open"]


def load_ipython_extension(shell: Any) -> None:
    """IPython calls this for `%load_ext memtally`."""
    from memtally._magic import add_cell_magic

    add_cell_magic(shell)


_shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
if _shell is not None:
    load_ipython_extension(_shell)
