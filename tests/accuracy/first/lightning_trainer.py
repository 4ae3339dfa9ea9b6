"""A convolutional autoencoder under Lightning, with validation."""
# sizes: 8 16
import lightning
import torch
from common import noted, size
from torch import nn
from torch.utils.data import DataLoader


class Autoencoder(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        widths = [3, 128, 256, 512, 1024]
        pairs = list(zip(widths, widths[1:]))
        self.down = nn.Sequential(*(nn.Sequential(nn.Conv2d(a, b, 4, 2, 1), nn.SiLU()) for a, b in pairs))
        self.up = nn.Sequential(*(nn.Sequential(nn.ConvTranspose2d(b, a, 4, 2, 1), nn.SiLU()) for a, b in pairs[::-1]))

    def training_step(self, images):
        return nn.functional.mse_loss(self.up(self.down(images)), images)

    def validation_step(self, images):
        self.training_step(images)

    def configure_optimizers(self):
        return noted(self, torch.optim.Adam(self.parameters()))


images = DataLoader(torch.rand(1, 3, 192, 192).expand(3 * size, -1, -1, -1), batch_size=size)
lightning.Trainer(accelerator="cuda", devices=1, max_epochs=2, logger=False, enable_checkpointing=False,
                  enable_progress_bar=False, enable_model_summary=False).fit(Autoencoder(), images, images)
