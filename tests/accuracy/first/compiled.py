"""A transformer under torch.compile."""
# sizes: 4 8
# warm up
import torch
from common import noted, size
from torch import nn

layers = [nn.TransformerEncoderLayer(768, 12, 3072, batch_first=True) for _ in range(3)]
model = nn.Sequential(nn.Embedding(4096, 768), *layers, nn.Linear(768, 4096)).cuda()
optimizer = noted(model, torch.optim.Adam(model.parameters()))
compiled = torch.compile(model)
for _ in range(4):
    tokens = torch.randint(4096, (size, 256)).cuda()
    nn.functional.cross_entropy(compiled(tokens).flatten(0, 1), tokens.flatten()).backward()
    optimizer.step()
    optimizer.zero_grad()
