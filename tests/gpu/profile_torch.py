"""Runs torch.profiler twice, allocating before, during and after, and prints what it saw on the GPU.

With the argument "cold", the profiler starts before anything else has touched CUDA.
"""

import json
import sys

import torch
from torch.profiler import ProfilerActivity, profile

kept = [] if "cold" in sys.argv else [torch.ones(8 << 20, device="cuda")]
events = []
for _ in range(2):
    with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]) as profiler:
        kept.append(torch.ones(16 << 20, device="cuda"))
        for _ in range(100):
            kept[-1].add_(1)
        torch.cuda.synchronize()
    events.append(sum(event.device_type == torch.autograd.DeviceType.CUDA for event in profiler.events()))
    kept.append(torch.ones(32 << 20, device="cuda"))
print(json.dumps({"events": events, "reserved": torch.cuda.max_memory_reserved()}))
