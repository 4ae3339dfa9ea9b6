"""A Llama that generates text, with a key-value cache that grows."""
# sizes: 16 32
import torch
from common import note, size
from transformers import LlamaConfig, LlamaForCausalLM

with torch.device("cuda"):
    model = LlamaForCausalLM(LlamaConfig(vocab_size=8000, hidden_size=1024, intermediate_size=2048, num_hidden_layers=6,
                                         num_attention_heads=16))
note(model)
model.half().eval()
prompts = torch.randint(3, 8000, (size, 160)).cuda()
model.generate(prompts, attention_mask=torch.ones_like(prompts), min_new_tokens=40, max_new_tokens=40, do_sample=False,
               pad_token_id=0)
note(model)
