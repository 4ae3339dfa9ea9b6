"""Attends over ever longer texts. The scores grow with the square of the length, until the card is full."""

import itertools

import torch


def attend(tokens: torch.Tensor) -> torch.Tensor:
    scores = tokens @ tokens.transpose(-1, -2)
    weights = scores.softmax(-1)  # Runs out.
    return weights @ tokens


for step in itertools.count():
    length = int(4096 * 1.25**step)
    attend(torch.randn(16, length, 64, device="cuda"))
    print(f"{length} tokens fit")
