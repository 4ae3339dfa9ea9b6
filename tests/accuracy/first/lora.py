"""LoRA on a frozen Llama in bfloat16."""
# sizes: 2 4
# changes: checkpointing
import torch
from common import change, noted, size
from peft import LoraConfig, get_peft_model
from transformers import LlamaConfig, LlamaForCausalLM

with torch.device("cuda"):
    base = LlamaForCausalLM(LlamaConfig(vocab_size=8000, hidden_size=1024, intermediate_size=2816, num_hidden_layers=8,
                                        num_attention_heads=16, use_cache=False)).bfloat16()
if change == "checkpointing":
    base.gradient_checkpointing_enable({"use_reentrant": False})
model = get_peft_model(base, LoraConfig(r=32, target_modules=["q_proj", "v_proj", "up_proj"])).train()
optimizer = noted(model, torch.optim.AdamW([each for each in model.parameters() if each.requires_grad]))
for _ in range(4):
    tokens = torch.randint(8000, (size, 384)).cuda()
    model(input_ids=tokens, labels=tokens).loss.backward()
    optimizer.step()
    optimizer.zero_grad()
