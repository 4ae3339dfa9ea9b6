"""Transforms many sizes. The cache of plans fills up and then drops the oldest."""

import cupy

for step in range(80):
    cupy.fft.fft(cupy.ones(4096 * (1 + step % 20), dtype=cupy.complex64)).sum().item()
