"""Uses CuPy's pool, the fake or the real one, on two threads. With an argument it then passes the pool's limit."""

import ctypes
import sys
import threading

import cupy
import driver

MIB = 1 << 20
pool = cupy.get_default_memory_pool()


def work():
    scratch = cupy.empty(48 * MIB, dtype=cupy.uint8), driver.mark_line("scratch")
    print("peak", pool.used_bytes() // MIB)
    del scratch


kept = cupy.empty(16 * MIB, dtype=cupy.uint8), driver.mark_line("kept")
for _ in range(2):
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
if sys.argv[1:]:
    pool.set_limit(size=128 * MIB)
    driver.mark_line("refused"), cupy.empty(256 * MIB, dtype=cupy.uint8)

# Like the cache of FFT plans, this frees its array only when Python clears the thread's state.
cache = threading.local()
cache.array = cupy.empty(MIB, dtype=cupy.uint8)
ctypes.pythonapi.Py_IncRef(ctypes.py_object(cache))
