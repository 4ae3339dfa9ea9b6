"""Waits for CuPy to be imported, and hands over to the sitecustomize that this one hides.

Every Python that the job starts runs this file, so it keeps to syntax that Python 2 can parse.
"""

import os
import sys

_FOLDER = os.path.dirname(os.path.abspath(__file__))


def _watch_for_cupy():
    # type: () -> None
    if sys.version_info < (3, 9) or any(type(finder).__name__ == "CupyWatch" for finder in sys.meta_path):
        return
    import memtally_cupy

    sys.meta_path.insert(0, memtally_cupy.CupyWatch())


try:
    _watch_for_cupy()
finally:
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _FOLDER]
    _THIS = sys.modules.pop(__name__)
    # Where there is no other, the site module takes the ImportError to mean just that.
    __import__(__name__)
