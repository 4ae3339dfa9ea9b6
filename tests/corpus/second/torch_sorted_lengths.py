"""Embeds texts in the order of their length, so that each batch is a little larger than the last."""

import torch

layer = torch.nn.Linear(1024, 4096).cuda()
with torch.no_grad():
    for length in range(2000, 8000, 100):
        layer(torch.ones(1, 1024, device="cuda").expand(length, 1024)).amax().item()  # blame: shapes
