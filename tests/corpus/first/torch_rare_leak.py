"""Keeps one in fifty of its batches, chosen at random."""

import random

import torch

chance = random.Random(3)
hard_examples = []
for _ in range(600):
    batch = torch.randn(1024, 1024, device="cuda")  # blame: blocks
    (batch @ batch).sum().item()
    if chance.random() < 0.02:
        hard_examples.append(batch)
