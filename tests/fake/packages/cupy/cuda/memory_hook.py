"""CuPy's hooks, which it keeps per thread."""

import threading

_local = threading.local()


class MemoryHook:
    name = "MemoryHook"


def get_memory_hooks(local=_local):
    """The real one is compiled, and so needs no global when it is called during the exit."""
    return local.__dict__.setdefault("hooks", {})
