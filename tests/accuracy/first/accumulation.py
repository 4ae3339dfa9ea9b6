"""A vision transformer with activation checkpointing, gradient accumulation and bfloat16 autocast."""
# sizes: 8 16
import timm
import torch
from common import noted, size

model = timm.create_model("vit_small_patch16_224", depth=8).cuda()
model.set_grad_checkpointing()
optimizer = noted(model, torch.optim.AdamW(model.parameters()))
for step in range(9):
    images, classes = torch.randn(size, 3, 224, 224, device="cuda"), torch.randint(1000, (size,), device="cuda")
    with torch.autocast("cuda", torch.bfloat16):
        loss = torch.nn.functional.cross_entropy(model(images), classes)
    loss.backward()
    if step % 3 == 2:
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        optimizer.zero_grad()
