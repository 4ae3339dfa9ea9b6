"""Each request is a little longer than the last, so no cached segment fits it."""

import torch

for step in range(80):
    scores = torch.ones(4096 + 160 * step, 4096, device="cuda")  # blame: shapes
    scores.sum().item()
    del scores
