"""Trains a small language model. It is healthy, unless --leak makes it keep each step's logits for a metric."""

import sys

import torch
from torch.cuda import nvtx

WORDS, WIDTH = 8192, 512


def make_model() -> torch.nn.Module:
    layers = [torch.nn.TransformerEncoderLayer(WIDTH, 8, 4 * WIDTH, batch_first=True) for _ in range(4)]
    return torch.nn.Sequential(torch.nn.Embedding(WORDS, WIDTH), *layers, torch.nn.Linear(WIDTH, WORDS)).cuda()


def log_metrics(logits: torch.Tensor, history: list[torch.Tensor]) -> None:
    confidence = logits.detach().softmax(-1)  # Leaks.
    history.append(confidence if "--leak" in sys.argv else confidence.max().cpu())


def main() -> None:
    model = make_model()
    optimizer = torch.optim.AdamW(model.parameters())
    history: list[torch.Tensor] = []
    for _ in range(24):
        tokens = torch.randint(WORDS, (16, 512), device="cuda")
        with nvtx.range("forward"):
            logits = model(tokens)
            loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), tokens.flatten())
        with nvtx.range("backward"):
            loss.backward()
        with nvtx.range("optimizer"):
            optimizer.step()
            optimizer.zero_grad()
        log_metrics(logits, history)
        print(f"loss {loss.item():.3f}")


main()
