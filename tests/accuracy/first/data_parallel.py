"""A stack of wide layers under DistributedDataParallel, on one fixed batch."""
# sizes: 512 1024
import time

import torch
from common import noted, size
from torch import distributed, nn

distributed.init_process_group("nccl", store=distributed.HashStore(), rank=0, world_size=1)
blocks = [nn.Sequential(nn.Linear(1024, 4096), nn.GELU(), nn.Linear(4096, 1024)) for _ in range(6)]
model = nn.parallel.DistributedDataParallel(nn.Sequential(*blocks).cuda())
buckets = sum(weight.nbytes for weight in model.parameters())
optimizer = noted(model, torch.optim.Adam(model.parameters(), fused=True), buckets)
# NCCL's watchdog thread holds the buffers of finished work until it next looks, ten times a second. Without the pauses,
# the peak would differ from run to run.
time.sleep(0.4)
batch = torch.randn(size, 1024, device="cuda")
for _ in range(5):
    optimizer.zero_grad()
    model(batch).square().mean().backward()
    optimizer.step()
    torch.cuda.synchronize()
    time.sleep(0.4)
distributed.destroy_process_group()
