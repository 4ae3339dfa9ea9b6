"""Spreads its requests over four streams."""

import torch

streams = [torch.cuda.Stream() for _ in range(4)]
for request in range(100):
    with torch.cuda.stream(streams[request % 4]):
        torch.ones(8 << 20, device="cuda").sum().item()
