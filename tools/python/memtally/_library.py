"""Has libmemtally.so record this very process. inject/session/self_measurement.cpp is the other side."""

from __future__ import annotations

import atexit
import ctypes
import functools
import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

from memtally._command import Error, run

_INJECTION = "CUDA_INJECTION64_PATH"
_ONLY_PID = "MEMTALLY_ONLY_PID"
_Receiver = ctypes.CFUNCTYPE(None, ctypes.c_char_p)


def _given_library() -> str | None:
    """Returns the library with which this process was started, as under `memtally run`."""
    injected = "" if os.environ.get(_ONLY_PID) else os.environ.get(_INJECTION, "")
    for name in [injected, *re.split("[ :]", os.environ.get("LD_PRELOAD", ""))]:
        if name.endswith("libmemtally.so"):
            return name
        if name.endswith("/libmemtally_direct.so"):
            return str(Path(name).parent.parent / "libmemtally.so")
    return None


@functools.lru_cache(maxsize=None)
def _library_path() -> str:
    return _given_library() or os.fsdecode(run(["--library"])).rstrip("\n")


@functools.lru_cache(maxsize=None)
def _library() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(_library_path())
        library.memtally_begin_measurement.restype = ctypes.c_uint64
    except (OSError, AttributeError) as error:
        raise Error(f"memtally's library cannot be used: {error}") from None
    return library


def _ask(function: str, *arguments: object) -> str:
    """Calls a function that hands over a text, which is an error's if the function fails."""
    texts: list[bytes] = []
    call = _library()[function]
    call.restype = ctypes.c_bool
    if not call(*arguments, _Receiver(texts.append)):
        raise Error(os.fsdecode(texts[0]))
    return os.fsdecode(texts[0])


def parse_size(text: str) -> int:
    return int(_ask("memtally_parse_size", os.fsencode(text)))


def recording_path() -> str:
    return _ask("memtally_recording_path")


@functools.lru_cache(maxsize=None)
def _cupy_support() -> Any:
    path = Path(_library_path()).resolve().parent / "memtally/python/memtally_cupy.py"
    spec = importlib.util.spec_from_file_location("memtally_cupy", path)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def follow_cupy() -> None:
    """CuPy's arrays are seen on all threads if this comes before its import, and else on the calling thread."""
    hooks = sys.modules.get("cupy.cuda.memory_hook")
    if hooks is not None:
        _cupy_support().hook_this_thread(hooks)
    elif not any(type(finder).__name__ == "CupyWatch" for finder in sys.meta_path):
        sys.meta_path.insert(0, _cupy_support().CupyWatch())


def _remove_at_death(folder: str) -> None:
    """A process that is killed runs no exit handler, and nor does a worker of multiprocessing.

    So a shell, which is no child of this process, waits for a pipe to close with the process.
    """
    reading, _ = os.pipe()
    no_variables: dict[str, str] = {}
    subprocess.run(["/bin/sh", "-c", 'exec 3<&0; (read -r _ <&3; command -p rm -rf -- "$0") &', folder], stdin=reading,
                   stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, cwd="/", env=no_variables,
                   start_new_session=True)
    os.close(reading)


class _Process:
    """What this process has set up for its measurements."""

    def __init__(self) -> None:
        self.pid = os.getpid()
        self.lock = threading.Lock()
        self.folder: str | None = None
        self.open_measurements = 0

    def prepare_own_recording(self) -> None:
        if self.folder is None:
            self.folder = tempfile.mkdtemp(prefix="memtally-")
            atexit.register(self.remove_own_recording)
            _remove_at_death(self.folder)
            _library().memtally_prepare_measurements(os.fsencode(os.path.join(self.folder, "measured.db")))
        # Starting CUDA here would break a later fork or a change of CUDA_VISIBLE_DEVICES. So the driver is asked to
        # bring memtally in if the program starts it. The program's own os.environ stays as it is.
        if not recording_path() and (not os.environ.get(_INJECTION) or os.environ.get(_ONLY_PID)):
            os.putenv(_ONLY_PID, str(self.pid))
            os.putenv(_INJECTION, _library_path())

    def remove_own_recording(self) -> None:
        if self.folder is not None and os.getpid() == self.pid:
            _library().memtally_finish_measurements()
            shutil.rmtree(self.folder, ignore_errors=True)


def _restore_variables() -> None:
    for name in (_INJECTION, _ONLY_PID):
        if name in os.environ:
            os.putenv(name, os.environ[name])
        else:
            os.unsetenv(name)


_process = _Process()


def begin() -> int:
    """Begins a measurement, and returns its id."""
    global _process
    if _process.pid != os.getpid():
        _process = _Process()
    with _process.lock:
        follow_cupy()
        if _process.open_measurements == 0 and _given_library() is None:
            _process.prepare_own_recording()
        number: int = _library().memtally_begin_measurement()
        _process.open_measurements += 1
        return number


def end(number: int) -> list[dict[str, Any]]:
    """Returns the figures of each layer, or raises the reason why there are none."""
    with _process.lock:
        _process.open_measurements -= 1
        if _process.open_measurements == 0 and _process.folder is not None:
            _restore_variables()
    layers: list[dict[str, Any]] = json.loads(_ask("memtally_end_measurement", ctypes.c_uint64(number)))
    return layers
