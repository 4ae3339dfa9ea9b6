"""Generates five replies. The cache of each grows token by token, and is dropped after it."""

import torch

weights = torch.randn(512, 512, device="cuda")
for length in (30, 45, 25, 40, 44):
    keys = []
    token = torch.randn(64, 512, device="cuda")
    for _ in range(length):
        keys.append(token @ weights)
        token = torch.stack(keys).mean(0).tanh()
