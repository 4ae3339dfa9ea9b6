"""Trains a small GPT-2 and prints what NVML charges this process. Nothing is given back, so that is its peak."""

import json
import os
import sys

import pynvml
import torch
import transformers

if "nccl" in sys.argv:
    torch.distributed.init_process_group("nccl", init_method=f"file://{os.getcwd()}/store", rank=0, world_size=1)
    torch.distributed.all_reduce(torch.ones(8, device="cuda"))

model = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=4)).cuda()
optimizer = torch.optim.AdamW(model.parameters())
for step in range(3):
    tokens = torch.randint(0, 50000, (4, 256 + 128 * step), device="cuda")
    with torch.autocast("cuda", dtype=torch.bfloat16):
        loss = model(tokens, labels=tokens).loss
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
torch.cuda.synchronize()

pynvml.nvmlInit()
processes = pynvml.nvmlDeviceGetComputeRunningProcesses(pynvml.nvmlDeviceGetHandleByIndex(0))
charged = sum(process.usedGpuMemory for process in processes if process.pid == os.getpid())
peaks = {"reserved": torch.cuda.max_memory_reserved(), "allocated": torch.cuda.max_memory_allocated()}
print(json.dumps({"nvml": charged, **peaks}))
