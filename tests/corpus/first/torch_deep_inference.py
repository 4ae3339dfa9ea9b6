"""Runs a deep model many times. Its layers repeat within each step."""

import torch

layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 24, enable_nested_tensor=False).cuda()
batch = torch.randn(16, 128, 256, device="cuda")
with torch.no_grad():
    for _ in range(20):
        model(batch).mean().item()
