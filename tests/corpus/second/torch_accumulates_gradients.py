"""Trains a convolutional network in mixed precision, with four batches to a step and an average of its weights."""

import torch

model = torch.nn.Sequential(*(torch.nn.Conv2d(16, 16, 3, padding=1) for _ in range(8))).cuda()
average = torch.optim.swa_utils.AveragedModel(model)
optimizer = torch.optim.Adam(model.parameters())
for batch in range(80):
    with torch.autocast("cuda", torch.bfloat16):
        loss = model(torch.randn(8, 16, 64, 64, device="cuda")).square().mean()
    loss.backward()
    if batch % 4 == 3:
        optimizer.step()
        optimizer.zero_grad()
        average.update_parameters(model)
