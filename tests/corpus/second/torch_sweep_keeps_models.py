"""Tries twelve learning rates, and keeps the model of each trial."""

import torch


def trial(rate):
    model = torch.nn.Linear(2048, 2048, bias=False, device="cuda")  # blame: blocks
    for _ in range(10):
        (gradient,) = torch.autograd.grad(model(batch).square().mean(), model.weight)
        model.weight.data -= rate * gradient
    return model


batch = torch.randn(64, 2048, device="cuda")
models = [trial(0.5**power) for power in range(12)]
