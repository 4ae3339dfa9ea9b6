"""Passes the blocks of CuPy's memory pools to libmemtally, through CuPy's MemoryHook.

This is imported before the program starts, so it imports nothing more until CuPy does.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any, Callable, Sequence

_LIBRARY = os.path.join(os.path.dirname(os.path.abspath(__file__)), "..", "..", "libmemtally.so")


def _make_hook(module: ModuleType) -> Any:
    import ctypes

    # A PyDLL keeps the GIL, so that no other thread is handed an address before its return is told.
    library = ctypes.PyDLL(_LIBRARY)
    tell = library.memtally_cupy_block_on_stream
    tell.argtypes = [ctypes.c_int, ctypes.c_uint64, ctypes.c_int64, ctypes.c_void_p]
    tell.restype = None
    library.memtally_cupy_free_hook.restype = ctypes.py_object
    base: Any = module.MemoryHook
    # CuPy may call the hook after Python has emptied every module, so it uses no global and no built-in name.
    exc_info, is_instance, memory_error, modules = sys.exc_info, isinstance, MemoryError, sys.modules

    class Hook(base):  # type: ignore[misc]
        name = "memtally"
        free_preprocess = library.memtally_cupy_free_hook()

        def malloc_postprocess(self, device_id: int, mem_size: int, mem_ptr: int, **_: int) -> None:
            if mem_size and (mem_ptr or is_instance(exc_info()[1], memory_error)):
                # CuPy imports its streams after its hooks. A pool keeps the idle memory of each stream apart.
                streams = modules.get("cupy.cuda.stream")
                current = streams and streams.get_current_stream
                tell(device_id, mem_ptr, mem_size, current().ptr if current else 0)

    return Hook()


def _load_with_hook(load: Callable[[ModuleType], None], module: ModuleType) -> None:
    """CuPy keeps its hooks per thread, in a threading.local. It is given one that registers ours on each thread."""
    import threading

    hooks: list[Any] = []
    is_used: list[bool] = []
    is_finalizing = sys.is_finalizing

    class Registering(threading.local):
        def __init__(self) -> None:
            is_used[:] = [True]
            # At the exit, a cache of CuPy's may free memory after the thread's own data is gone. This runs again
            # then, when CuPy's module is empty.
            for hook in () if is_finalizing() else hooks:
                module.get_memory_hooks()[hook.name] = hook

    plain = threading.local
    setattr(threading, "local", Registering)
    try:
        load(module)
    finally:
        setattr(threading, "local", plain)
    # A hook on some threads would give wrong figures. With none, the report says that it cannot see inside.
    if not is_used:
        return
    try:
        hooks.append(_make_hook(module))
        Registering()
    except (ImportError, OSError, AttributeError, ValueError):
        hooks.clear()


def hook_this_thread(module: ModuleType) -> None:
    """This is all that can be done for a CuPy that was imported before memtally came."""
    hooks = module.get_memory_hooks()
    if "memtally" not in hooks:
        hooks["memtally"] = _make_hook(module)


class CupyWatch:
    """A finder that takes part in the import of one module."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != "cupy.cuda.memory_hook":
            return None
        from importlib.machinery import PathFinder

        spec = PathFinder.find_spec(name, path, target)
        if spec is not None and spec.loader is not None:
            load = spec.loader.exec_module
            setattr(spec.loader, "exec_module", lambda module: _load_with_hook(load, module))
        return spec
