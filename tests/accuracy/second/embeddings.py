"""Inference with RoBERTa that forgets torch.no_grad()."""
# sizes: 8 16
# changes: no_grad
import torch
from common import change, note, size
from transformers import RobertaConfig, RobertaModel

model = RobertaModel(RobertaConfig(vocab_size=8000, num_hidden_layers=10, hidden_size=512, num_attention_heads=8,
                                   intermediate_size=2048)).cuda().eval()
with torch.set_grad_enabled(change != "no_grad"):
    vectors = [model(torch.randint(3, 8000, (size, 192)).cuda()).pooler_output.tolist() for _ in range(4)]
note(model)
