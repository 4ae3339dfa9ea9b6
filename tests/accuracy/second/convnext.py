"""ConvNeXt in half precision, with channels last."""
# sizes: 8 16
# changes: checkpointing
import timm
import torch
from common import change, noted, size
from torch.utils.checkpoint import checkpoint

model = timm.create_model("convnext_tiny").cuda().to(memory_format=torch.channels_last)
if change == "checkpointing":
    for layer in [*model.stem, *model.stages]:
        layer.forward = lambda x, forward=layer.forward: checkpoint(forward, x, use_reentrant=False)
optimizer = noted(model, torch.optim.RMSprop(model.parameters()))
for _ in range(4):
    images = torch.randn(size, 3, 224, 224).to("cuda", memory_format=torch.channels_last)
    with torch.autocast("cuda"):
        loss = model(images).logsumexp(1).mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
