"""CuPy, on images of changing size, of which the latest few are kept."""
# sizes: 2 4
# uneven
import collections
import random

import cupy
from common import limit, size

pool = cupy.get_default_memory_pool()
pool.set_limit(limit)
sides = random.Random(3)
latest = collections.deque(maxlen=4)
for _ in range(40):
    image = cupy.ones((size, sides.randrange(500, 2500), 2048), "float32")
    while image.shape[1] > 100:
        image = cupy.sqrt(image[:, ::2] * 2 + 1)
        latest.append(image + 1)
peaks = {"reserved": pool.total_bytes()}
