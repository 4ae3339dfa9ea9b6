"""Fills a buffer of forty entries, and then drops the oldest for each new one."""

import collections
import time

import torch

buffer = collections.deque(maxlen=40)
for _ in range(100):
    buffer.append(torch.randn(1 << 20, device="cuda"))
    buffer[0].sum().item()
    time.sleep(0.01)
