"""ResNet-50 with momentum."""
# sizes: 4 8
import torch
import torchvision
from common import noted, size

model = torchvision.models.resnet50().cuda()
optimizer = noted(model, torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9))
for _ in range(4):
    images, classes = torch.randn(size, 3, 224, 224).cuda(), torch.randint(1000, (size,)).cuda()
    optimizer.zero_grad()
    loss = torch.nn.functional.cross_entropy(model(images), classes)
    loss.backward()
    optimizer.step()
