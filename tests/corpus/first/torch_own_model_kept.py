"""Keeps the outputs of a model of its own, and with them the activations of many lines."""

import time

import torch


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second, self.third = (torch.nn.Linear(512, 512) for _ in range(3))

    def forward(self, values):
        values = self.first(values).relu()
        values = self.second(values).tanh()
        values = self.third(values).sigmoid()
        return values.pow(2)


model = Model().cuda()
batch = torch.randn(1024, 512, device="cuda")
outputs = []
for _ in range(50):
    outputs.append(model(batch))  # blame: blocks
    time.sleep(0.01)
