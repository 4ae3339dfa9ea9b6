"""Coarsens a grid level by level and refines it again, thirty times."""

import cupy


def cycle(grid):
    if len(grid) > 4:
        grid[::2, ::2] += cycle(grid[::2, ::2] * 0.5)
    return grid


for _ in range(30):
    cycle(cupy.ones((2048, 2048))).sum().item()
