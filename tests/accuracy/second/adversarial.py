"""A generator and a discriminator, each with an optimizer of its own."""
# sizes: 32 64
import torch
from common import noted, size
from torch import nn

widths = [1024, 512, 256, 128, 64]
pairs = list(zip(widths, widths[1:]))
generator = nn.Sequential(nn.ConvTranspose2d(128, 1024, 4), *(
    nn.Sequential(nn.ConvTranspose2d(a, b, 4, 2, 1), nn.BatchNorm2d(b), nn.ReLU()) for a, b in pairs),
    nn.Conv2d(64, 3, 1))
discriminator = nn.Sequential(nn.Conv2d(3, 64, 1), *(
    nn.Sequential(nn.Conv2d(b, a, 4, 2, 1), nn.LeakyReLU()) for a, b in pairs[::-1]), nn.Conv2d(1024, 1, 4))
both = nn.ModuleList([generator, discriminator]).cuda()
creates, judges = (noted(both, torch.optim.Adam(each.parameters())) for each in both)
for _ in range(4):
    real, fake = torch.randn(size, 3, 64, 64).cuda(), generator(torch.randn(size, 128, 1, 1, device="cuda"))
    judges.zero_grad()
    (discriminator(fake.detach()).mean() - discriminator(real).mean()).backward()
    judges.step()
    creates.zero_grad()
    (-discriminator(fake).mean()).backward()
    creates.step()
