"""Computes the features of each example in the first epoch, and reuses them in three more."""

import torch

backbone = torch.nn.Sequential(*(torch.nn.Linear(512, 512) for _ in range(6))).cuda().requires_grad_(False)
head = torch.nn.Linear(512, 10).cuda()
features = {}
for _ in range(4):
    for example in range(40):
        if example not in features:
            features[example] = backbone(torch.randn(256, 512, device="cuda"))
        head(features[example]).sum().backward()
