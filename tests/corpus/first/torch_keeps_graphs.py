"""Sums a metric without detaching it, so each step keeps its graph."""

import time

import torch

model = torch.nn.Sequential(torch.nn.Linear(512, 1024), torch.nn.GELU(), torch.nn.Linear(1024, 512)).cuda()
batch = torch.randn(2048, 512, device="cuda")

total = 0
for _ in range(60):
    total = total + model(batch).abs().mean()  # blame: blocks
    time.sleep(0.02)
