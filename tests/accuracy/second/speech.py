"""A convolutional network over clips that get longer, as in curriculum learning."""
# sizes: 4 8
# changes: allocator_setting
# uneven
import torch
from common import noted, size
from torch import nn

model = nn.Sequential(nn.Conv1d(80, 512, 5), *(
    nn.Sequential(nn.Conv1d(512, 512, 5, padding=2), nn.GroupNorm(8, 512), nn.GELU()) for _ in range(6))).cuda()
optimizer = noted(model, torch.optim.SGD(model.parameters(), lr=0.001, momentum=0.9))
for frames in range(600, 2400, 150):
    model(torch.randn(size, 80, frames).cuda()).abs().mean().backward()
    optimizer.step()
    optimizer.zero_grad(set_to_none=False)
