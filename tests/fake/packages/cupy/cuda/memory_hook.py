"""CuPy's hooks, which it keeps per thread."""

import threading

_local = threading.local()


class MemoryHook:
    name = "MemoryHook"


def get_memory_hooks():
    if not hasattr(_local, "hooks"):
        _local.hooks = {}
    return _local.hooks
