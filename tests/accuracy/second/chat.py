"""Qwen generates replies to prompts of changing length."""
# sizes: 4 8
import random

import torch
from common import note, size
from transformers import AutoModelForCausalLM, Qwen2Config

config = Qwen2Config(vocab_size=16000, hidden_size=1024, intermediate_size=4096, num_hidden_layers=6,
                     num_attention_heads=16, num_key_value_heads=4)
with torch.device("cuda"):
    model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
lengths = random.Random(11)
for _ in range(6):
    prompts = torch.randint(3, 16000, (size, lengths.randrange(100, 1200))).cuda()
    model.generate(prompts, attention_mask=torch.ones_like(prompts), min_new_tokens=6, max_new_tokens=6, pad_token_id=0)
note(model)
