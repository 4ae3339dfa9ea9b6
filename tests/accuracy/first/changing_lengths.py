"""BERT in mixed precision, on batches whose length changes."""
# sizes: 4 8
# changes: allocator_setting
import random

import torch
from common import noted, size
from transformers import BertConfig, BertForMaskedLM

with torch.device("cuda"):
    model = BertForMaskedLM(BertConfig(num_hidden_layers=3, hidden_size=512, num_attention_heads=8, vocab_size=12000))
optimizer = noted(model, torch.optim.AdamW(model.parameters()))
scaler = torch.amp.GradScaler(init_scale=1)
lengths = random.Random(5)
for _ in range(16):
    tokens = torch.randint(12000, (size, lengths.randrange(64, 512))).cuda()
    with torch.autocast("cuda"):
        loss = model(tokens, labels=tokens).loss
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
    optimizer.zero_grad()
