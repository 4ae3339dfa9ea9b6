"""Trains a small transformer and prints PyTorch's own memory figures."""

import json

import torch

torch.manual_seed(0)
layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 4).cuda()
optimizer = torch.optim.AdamW(model.parameters())
for step in range(4):
    loss = model(torch.randn(16 + 8 * step, 128, 256, device="cuda")).square().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    if step == 1:
        torch.cuda.empty_cache()
torch.cuda.synchronize()
stats = torch.cuda.memory_stats()
print(json.dumps({
    "reserved": torch.cuda.max_memory_reserved(),
    "allocated": torch.cuda.max_memory_allocated(),
    "tensors": {"count": stats["allocation.all.allocated"], "bytes": stats["allocated_bytes.all.allocated"]},
    "segments": {"count": stats["segment.all.allocated"], "bytes": stats["reserved_bytes.all.allocated"]},
}))
