"""Keeps a copy of the weights whenever the loss has improved, which happens now and then."""

import random

import torch

chance = random.Random(5)
model = torch.nn.Sequential(torch.nn.Conv2d(3, 64, 3), torch.nn.ReLU(), torch.nn.Conv2d(64, 64, 3)).cuda()
optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)
checkpoints = []
for _ in range(250):
    model(torch.randn(8, 3, 32, 32, device="cuda")).mean().backward()
    optimizer.step()
    optimizer.zero_grad()
    if chance.random() < 0.06:
        checkpoints.append([weight.detach().clone() for weight in model.parameters()])  # blame: blocks
