"""cudaMallocAsync, with blocks of many sizes and lifetimes. A limit is set by filling the rest of the card."""
# sizes: 4
# alone
import random

from common import limit, size
from cupy.cuda import runtime

runtime.free(0)
pool = runtime.deviceGetDefaultMemPool(0)
runtime.memPoolSetAttribute(pool, runtime.cudaMemPoolAttrReleaseThreshold, 1 << 62)
if limit:
    runtime.malloc(runtime.memGetInfo()[0] - limit)
choices = random.Random(7)
live = []
for _ in range(3000):
    live.append(runtime.mallocAsync(size * int(2 ** choices.uniform(8, 26.5)), 0))
    if len(live) > 60:
        runtime.freeAsync(live.pop(choices.randrange(len(live))), 0)
peaks = {"reserved": runtime.memPoolGetAttribute(pool, runtime.cudaMemPoolAttrReservedMemHigh)}
