"""A launch-bound training step. For each number on stdin it runs so many steps and prints their median time.

The argument "snapshot" turns PyTorch's own memory history on.
"""

import json
import statistics
import sys
import time

import torch

if "snapshot" in sys.argv:
    torch.cuda.memory._record_memory_history(stacks="python", max_entries=100_000)
torch.manual_seed(0)
layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 6).cuda()
optimizer = torch.optim.AdamW(model.parameters())
batch = torch.randn(8, 32, 256, device="cuda")


def timed_step():
    start = time.perf_counter_ns()
    model(batch).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
    torch.cuda.synchronize()
    return time.perf_counter_ns() - start


for line in sys.stdin:
    print("step", statistics.median(timed_step() for _ in range(int(line))), flush=True)
figures = {"peak": torch.cuda.max_memory_allocated(), "blocks": torch.cuda.memory_stats()["allocation.all.allocated"]}
print(json.dumps(figures), flush=True)
