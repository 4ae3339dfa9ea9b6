"""Leaks until it reaches its limit, with enough idle memory in pieces to suggest fragmentation."""

import torch

torch.cuda.set_per_process_memory_fraction(2**30 / torch.cuda.mem_get_info()[1])
kept = []
while True:
    scratch = torch.ones(3 << 20, device="cuda")
    kept.append(scratch * 2)  # blame: blocks
    del scratch
