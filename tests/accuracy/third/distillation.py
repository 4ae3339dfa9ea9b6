"""A vision transformer learns from a larger one, which is called with gradients on."""
# sizes: 8 16
# changes: no_grad
import timm
import torch
from common import change, noted, size
from torch import nn

teacher = timm.create_model("vit_small_patch16_224").cuda().eval()
student = timm.create_model("vit_tiny_patch16_224").cuda()
optimizer = noted(nn.ModuleList([teacher, student]), torch.optim.AdamW(student.parameters()))
for _ in range(4):
    images = torch.randn(size, 3, 224, 224).cuda()
    with torch.set_grad_enabled(not change):
        target = teacher(images).detach()
    nn.functional.mse_loss(student(images), target).backward()
    optimizer.step()
    optimizer.zero_grad()
