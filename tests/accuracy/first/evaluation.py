"""Training, and then an evaluation on larger batches that forgets torch.no_grad()."""
# sizes: 2048
# changes: no_grad
import torch
from common import change, noted, size
from torch import nn

model = nn.Sequential(*(nn.Sequential(nn.Linear(512, 2048), nn.GELU(), nn.Linear(2048, 512)) for _ in range(8))).cuda()
optimizer = noted(model, torch.optim.Adam(model.parameters()))
for _ in range(2):
    for _ in range(4):
        model(torch.randn(size, 512).cuda()).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
    with torch.set_grad_enabled(change != "no_grad"):
        errors = [model(torch.randn(6 * size, 512).cuda()).square().mean().item() for _ in range(3)]
