"""Decoding that is written by hand, with a key-value cache that torch.cat extends."""
# sizes: 4 8
# changes: allocator_setting
import torch
from common import note, size
from torch import nn


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.project = nn.Linear(1024, 3 * 1024)

    def forward(self, x, past):
        query, *new = self.project(x).view(size, -1, 3, 8, 128).permute(2, 0, 3, 1, 4)
        past[:] = [torch.cat(pair, 2) for pair in zip(past, new)] if past else new
        return nn.functional.scaled_dot_product_attention(query, *past).transpose(1, 2).flatten(2)


layers = nn.ModuleList(Attention() for _ in range(4)).cuda()
pasts = [[] for _ in layers]
x = torch.randn(size, 16, 1024).cuda()
with torch.inference_mode():
    for _ in range(48):
        for layer, past in zip(layers, pasts):
            x = layer(x, past)
note(layers)
