"""Iterates with temporaries and keeps nothing."""

import cupy

field = cupy.ones((1024, 1024))
for _ in range(120):
    field = 0.5 * (field + cupy.roll(field, 1, 0))
    field.max().item()
