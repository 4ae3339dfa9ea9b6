"""Computes a filter for each of thirty sizes when it first meets that size."""

import random

import cupy

chance = random.Random(2)
filters = {}
signal = cupy.ones(1 << 18)
for _ in range(300):
    width = chance.randrange(30)
    if width not in filters:
        filters[width] = cupy.exp(-cupy.arange(1 << 18) / (width + 1))
    (signal * filters[width]).sum().item()
