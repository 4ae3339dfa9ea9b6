"""A language model on cuDNN's LSTM, whose weights lie in one flat block."""
# sizes: 8 16
# changes: fused_optimizer
import torch
from common import change, noted, size
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.lstm, self.head = nn.Embedding(10000, 1500), nn.LSTM(1500, 1500, 2), nn.Linear(1500, 10000)

    def forward(self, tokens):
        return self.head(self.lstm(self.embed(tokens))[0])


model = Model().cuda()
optimizer = noted(model, torch.optim.Adam(model.parameters(), **({"fused": True} if change else {})))
for _ in range(4):
    tokens = torch.randint(10000, (35, size)).cuda()
    optimizer.zero_grad()
    nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten()).backward()
    optimizer.step()
