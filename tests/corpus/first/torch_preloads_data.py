"""Moves a whole data set to the GPU, and then trains on it."""

import torch

model = torch.nn.Sequential(torch.nn.Linear(512, 1024), torch.nn.GELU(), torch.nn.Linear(1024, 512)).cuda()
batch = torch.randn(2048, 512, device="cuda")
optimizer = torch.optim.AdamW(model.parameters())
data = [torch.nn.functional.normalize(torch.randn(256, 512, device="cuda")) for _ in range(100)]


def train_step():
    loss = model(batch).square().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    return loss


for batch in data:
    train_step()
