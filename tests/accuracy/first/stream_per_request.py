"""A server that handles each request on a new stream."""
# sizes: 4096
# changes: reused_stream
import torch
from common import change, note, size
from torch import nn

model = nn.Sequential(*(nn.Sequential(nn.Linear(512, 2048), nn.GELU(), nn.Linear(2048, 512)) for _ in range(3))).cuda()
shared = torch.cuda.Stream()
for _ in range(20):
    with torch.no_grad(), torch.cuda.stream(shared if change == "reused_stream" else torch.cuda.Stream()):
        model(torch.randn(size, 512).cuda()).sum().item()
note(model)
