"""Keeps one row of each frame, and with that view the whole frame."""

import cupy

rows = []
for time in range(50):
    frame = cupy.full((2048, 1024), time)  # blame: blocks
    rows.append(frame[0])
    frame.sum().item()
