"""Carries the hidden state of a recurrent network from batch to batch without detaching it."""

import torch

cell = torch.nn.GRU(128, 256, batch_first=True).cuda()
hidden = None
for _ in range(45):
    output, hidden = cell(torch.randn(32, 20, 128, device="cuda"), hidden)  # blame: blocks
    output.mean().item()
