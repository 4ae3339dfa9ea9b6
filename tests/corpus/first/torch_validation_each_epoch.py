"""Keeps what each validation computes, so the memory climbs in stairs."""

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


results = []
for _ in range(5):
    for _ in range(30):
        train_step()
    with torch.no_grad():
        for _ in range(8):
            results.append(model(batch))  # blame: blocks
