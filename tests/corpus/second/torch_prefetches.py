"""Copies each batch on a second stream from pinned memory, while it works on the one before."""

import torch

copier = torch.cuda.Stream()
for _ in range(100):
    with torch.cuda.stream(copier):
        batch = torch.ones(1 << 20).pin_memory().cuda(non_blocking=True)
    torch.cuda.current_stream().wait_stream(copier)
    batch.record_stream(torch.cuda.current_stream())
    batch.cumsum(0)[-1].item()
