"""Loads a model and does nothing with it."""

import time

import torch

model = torch.nn.Sequential(*(torch.nn.Linear(1024, 1024) for _ in range(60))).cuda()
time.sleep(0.1)
