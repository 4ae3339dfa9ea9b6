"""Asks for a larger array in each step."""

import cupy

for step in range(70):
    cupy.ones((1 << 22) + step * 100_000).sum().item()  # blame: shapes
