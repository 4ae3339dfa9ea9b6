"""Keeps a stream for each request, and the pool keeps a block for each stream."""

import cupy

streams = []
for request in range(60):
    streams.append(cupy.cuda.Stream())
    with streams[-1]:
        cupy.full(8 << 20, request).sum().item()  # blame: streams
