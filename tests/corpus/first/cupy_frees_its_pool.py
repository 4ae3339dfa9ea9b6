"""Builds a list in each round, and gives everything back to the driver after it."""

import cupy

for _ in range(5):
    tiles = [cupy.ones(1 << 20) * tile for tile in range(20)]
    sum(tiles).sum().item()
    del tiles
    cupy.get_default_memory_pool().free_all_blocks()
