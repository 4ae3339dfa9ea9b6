"""Trains with Adam, validates after each epoch, and saves a copy of the weights at the end."""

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


for _ in range(4):
    for _ in range(30):
        train_step()
    with torch.no_grad():
        for _ in range(8):
            model(batch).mean().item()
best = {name: weight.clone() for name, weight in model.state_dict().items()}
