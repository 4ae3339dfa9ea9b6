"""Pins tensors whose sizes are no powers of two, and holds tensors on the GPU that it does not need."""

import torch

MIB = 1 << 20
staging = [torch.empty(size * MIB, dtype=torch.uint8, pin_memory=True) for size in (65, 5)]
never = torch.empty(32 * MIB, dtype=torch.uint8, device="cuda")
early = torch.empty(48 * MIB, dtype=torch.uint8, device="cuda")
late = torch.ones(64 * MIB, dtype=torch.uint8, device="cuda")
busy = torch.ones(128 * MIB, dtype=torch.uint8, device="cuda")
for _ in range(40):
    busy += 1
del busy
early.zero_()
