"""Leaves its batches in reference cycles, which the collector clears every thirty steps."""

import gc

import torch

gc.disable()
for step in range(115):
    request = {"batch": torch.randn(1 << 21, device="cuda")}
    request["self"] = request
    request["batch"].sum().item()
    if step % 30 == 29:
        gc.collect()
