"""Works on a few arrays and prints the most that CuPy's pool took from the driver, and had in use."""

import json

import cupy

pool = cupy.get_default_memory_pool()
most = {"used": 0, "reserved": 0}


def watched(size):
    memory = pool.malloc(size)
    most.update(used=max(most["used"], pool.used_bytes()), reserved=max(most["reserved"], pool.total_bytes()))
    return memory


cupy.cuda.set_allocator(watched)
first = cupy.ones((4096, 1024), dtype=cupy.float32)
second = cupy.sort(first * 2 + 1)
assert float(second.max()) == 3
del first, second
pool.free_all_blocks()
cupy.zeros(1024)
print(json.dumps(most))
