"""Leaks a tensor in each step from a cache that is large enough already, until there is a file named stop."""

import ctypes
import os
import time

import torch

PR_SET_PTRACER = 0x59616D61


def tensor(size):
    return torch.empty(size, dtype=torch.uint8, device="cuda")


weights = tensor(64 << 20)
tensor(8 << 30)
ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_long(-1))
open("ready", "w").close()
history = []
while not os.path.exists("stop"):
    activation = tensor(4 << 20)
    history.append(torch.empty(2 << 20, dtype=torch.uint8, device="cuda"))
    time.sleep(0.01)
