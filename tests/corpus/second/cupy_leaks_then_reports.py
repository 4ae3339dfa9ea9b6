"""Keeps a residual for each iteration of a solver, and then spends as long on statistics."""

import cupy

state = cupy.ones(1 << 20)
residuals = []
for _ in range(70):
    better = cupy.sqrt(state + 1)
    residuals.append(better - state)  # blame: blocks
    state = better
    state.max().item()
for _ in range(150):
    cupy.cos(state).mean().item()
