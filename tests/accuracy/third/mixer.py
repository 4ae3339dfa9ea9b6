"""An MLP-Mixer in mixed precision, with a gradient scaler and clipping."""
# sizes: 8 16
import timm
import torch
from common import noted, size
from torch import nn

model = timm.create_model("mixer_s16_224").cuda()
optimizer = noted(model, torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9))
scaler = torch.amp.GradScaler(init_scale=16)
for _ in range(4):
    with torch.autocast("cuda"):
        loss = nn.functional.cross_entropy(model(torch.randn(size, 3, 224, 224).cuda()),
                                           torch.randint(1000, (size,)).cuda())
    scaler.scale(loss).backward()
    scaler.unscale_(optimizer)
    nn.utils.clip_grad_norm_(model.parameters(), 1)
    scaler.step(optimizer)
    scaler.update()
    optimizer.zero_grad()
