"""Works on a few arrays and prints the most that CuPy's pool took from the driver."""

import json

import cupy

pool = cupy.get_default_memory_pool()
first = cupy.ones((4096, 1024), dtype=cupy.float32)
second = first * 2 + 1
assert float(second.max()) == 3
reserved = pool.total_bytes()
del first, second
pool.free_all_blocks()
cupy.zeros(1024)
print(json.dumps({"reserved": reserved}))
