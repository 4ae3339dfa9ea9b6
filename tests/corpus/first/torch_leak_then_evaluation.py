"""Leaks throughout the training, which a longer evaluation follows."""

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


history = []
for _ in range(50):
    train_step()
    history.append(model[0].weight.detach().clone())  # blame: blocks
with torch.no_grad():
    for _ in range(500):
        model(batch).argmax(1)
