"""Keeps a result in each segment that a frame has left, so that the rest of it is too small for the next frame."""

import torch

results = []
for _ in range(50):
    torch.ones(64 << 18, device="cuda").sum().item()
    results.append(torch.ones(34 << 18, device="cuda"))  # blame: blocks fragmentation
