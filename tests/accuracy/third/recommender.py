"""A wide network over tables of embeddings, whose optimizer sets the peak."""
# sizes: 512 1024
# changes: fused_optimizer
import torch
from common import change, noted, size
from torch import nn

model = nn.Sequential(nn.Embedding(200_000, 128), nn.Flatten(), nn.Linear(16 * 128, 4096), nn.ReLU(),
                      nn.Linear(4096, 2048), nn.ReLU(), nn.Linear(2048, 1)).cuda()
optimizer = noted(model, torch.optim.Adam(model.parameters(), fused=True if change else None))
for _ in range(4):
    items, clicks = torch.randint(200_000, (size, 16)).cuda(), torch.rand(size, 1).cuda()
    nn.functional.binary_cross_entropy_with_logits(model(items), clicks).backward()
    optimizer.step()
    optimizer.zero_grad()
