"""Training that adds up a second loss for its log, and so keeps that loss's graph."""
# sizes: 1024
# changes: detached_result
import torch
from common import change, noted, size
from torch import nn

model = nn.Sequential(*(nn.Sequential(nn.Linear(512, 2048), nn.GELU(), nn.Linear(2048, 512)) for _ in range(4))).cuda()
optimizer = noted(model, torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9))
total = 0
for _ in range(24):
    model(torch.randn(size, 512).cuda()).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
    held_out = model(torch.randn(size, 512).cuda()).abs().mean()
    total += held_out.item() if change == "detached_result" else held_out
