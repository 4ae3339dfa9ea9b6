"""A small GPT-2 with AdamW, whose peak lies in the optimizer at these sizes."""
# sizes: 2 4
# changes: fused_optimizer
import torch
from common import change, noted, size
from transformers import GPT2Config, GPT2LMHeadModel

with torch.device("cuda"):
    model = GPT2LMHeadModel(GPT2Config(n_layer=8, vocab_size=16384))
fused = {"fused": True} if change == "fused_optimizer" else {}
optimizer = noted(model, torch.optim.AdamW(model.parameters(), **fused))
for _ in range(4):
    tokens = torch.randint(16384, (size, 48)).cuda()
    model(tokens, labels=tokens).loss.backward()
    optimizer.step()
    optimizer.zero_grad()
