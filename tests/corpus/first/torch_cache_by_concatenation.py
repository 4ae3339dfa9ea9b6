"""Grows a key-value cache by concatenation, which leaves each old copy in the reserve."""

import torch

cache = torch.zeros(64, 65536, device="cuda")
for _ in range(70):
    token = torch.randn(8, 65536, device="cuda")
    cache = torch.cat([cache, token])  # blame: shapes
    cache[-1].sum().item()
