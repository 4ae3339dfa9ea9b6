"""Keeps every frame of a simulation."""

import cupy

field = cupy.ones((1024, 1024))
frames = []
for _ in range(80):
    field = 0.5 * (field + cupy.roll(field, 1, 0))  # blame: blocks
    frames.append(field)
