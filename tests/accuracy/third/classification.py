"""A small BERT learns to classify sentences."""
# sizes: 8 16
# changes: checkpointing
import torch
from common import change, noted, size
from transformers import BertConfig, BertForSequenceClassification

model = BertForSequenceClassification(BertConfig(
    vocab_size=8000, hidden_size=384, num_hidden_layers=6, num_attention_heads=6,
    intermediate_size=1536)).cuda().train()
if change:
    model.gradient_checkpointing_enable()
optimizer = noted(model, torch.optim.AdamW(model.parameters()))
for _ in range(4):
    words, labels = torch.randint(8000, (size, 384)).cuda(), torch.randint(2, (size,)).cuda()
    model(words, labels=labels).loss.backward()
    optimizer.step()
    optimizer.zero_grad()
