"""Runs a deep model once. Each layer keeps its activations for a backward pass."""

import torch

layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 24, enable_nested_tensor=False).cuda()
batch = torch.randn(16, 128, 256, device="cuda")
output = model(batch)
