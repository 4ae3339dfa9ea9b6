"""Starts to keep its predictions in the last quarter of the training."""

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


kept = []
for step in range(160):
    train_step()
    with torch.no_grad():
        prediction = model(batch)  # blame: blocks
    if step >= 120:
        kept.append(prediction)
