"""ResNet-18 on the frames of twelve cameras, each of which has a stream of its own."""
# sizes: 16
# changes: reused_stream
import torch
import torchvision
from common import change, note, size

model = torchvision.models.resnet18().cuda().eval()
streams = [torch.cuda.Stream()] * 12 if change else [torch.cuda.Stream() for _ in range(12)]
for stream in 2 * streams:
    with torch.no_grad(), torch.cuda.stream(stream):
        model(torch.randn(size, 3, 256, 256).cuda()).argmax(1).tolist()
note(model)
