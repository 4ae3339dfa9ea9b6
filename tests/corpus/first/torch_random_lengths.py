"""Trains on batches of random length. The reserve rises whenever one is the longest so far."""

import random

import torch

model = torch.nn.Sequential(torch.nn.Linear(512, 1024), torch.nn.GELU(), torch.nn.Linear(1024, 512)).cuda()
batch = torch.randn(2048, 512, device="cuda")
optimizer = torch.optim.AdamW(model.parameters())


def train_step():
    loss = model(batch).square().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    return loss


chance = random.Random(1)
for _ in range(150):
    batch = torch.randn(chance.randrange(1000, 20000), 512, device="cuda")
    train_step()
