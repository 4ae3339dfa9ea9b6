"""The driver API for the tests' scripts. ctypes releases the GIL around each call."""

import ctypes
import sys

cuda = ctypes.CDLL("libcuda.so.1")
_context = ctypes.c_void_p()


def start():
    """Makes the primary context current on this thread."""
    if not _context:
        assert cuda.cuInit(0) == 0
        assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(_context), 0) == 0
    assert cuda.cuCtxSetCurrent(_context) == 0


def allocate(size):
    start()
    pointer = ctypes.c_uint64()
    assert cuda.cuMemAlloc_v2(ctypes.byref(pointer), ctypes.c_size_t(size)) == 0
    return pointer.value


def memory_info():
    start()
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    assert cuda.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total)) == 0
    return free.value, total.value


def mark_line(label):
    """Prints "label line", for the test to find the caller's line in a stack."""
    print(label, sys._getframe(1).f_lineno, flush=True)
