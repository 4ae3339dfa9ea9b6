"""Frees batches that a slow second stream still has to read, so they cannot be reused."""

import time

import torch

reader = torch.cuda.Stream()
torch.ones(1, device="cuda").fill_(2)
with torch.cuda.stream(reader):
    torch.cuda._sleep(3_000_000_000)
for _ in range(60):
    batch = torch.ones(8 << 20, device="cuda")  # blame: streams
    batch.record_stream(reader)
    del batch
    time.sleep(0.005)
torch.cuda.synchronize()
