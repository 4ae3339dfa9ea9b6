"""A small T5, whose size is the length of its sequences. Its attention grows with the square of that."""
# sizes: 32 64
import torch
from common import noted, size
from transformers import T5Config, T5ForConditionalGeneration

config = T5Config(vocab_size=8000, num_layers=4, decoder_start_token_id=0, use_cache=False, attn_implementation="eager")
model = T5ForConditionalGeneration(config).cuda()
optimizer = noted(model, torch.optim.AdamW(model.parameters()))
for _ in range(4):
    source, target = torch.randint(8000, (2, 8, size)).cuda()
    model(input_ids=source, labels=target).loss.backward()
    optimizer.step()
    optimizer.zero_grad()
