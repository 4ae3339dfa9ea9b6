"""An evaluation of MobileNet that keeps each batch's predictions with their graph."""
# sizes: 2
# changes: detached_result
import torch
import torchvision
from common import change, note, size

model = torchvision.models.mobilenet_v2().cuda().eval()
predictions = []
for _ in range(20):
    scores = model(torch.randn(size, 3, 224, 224).cuda())
    predictions.append(scores.detach() if change else scores)
note(model)
