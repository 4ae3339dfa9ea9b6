"""Keeps the sixteen tiles that it used last."""

import functools
import random

import cupy


@functools.lru_cache(16)
def tile(index):
    return cupy.arange(1 << 19) * index


chance = random.Random(8)
for _ in range(250):
    tile(chance.randrange(100)).sum().item()
