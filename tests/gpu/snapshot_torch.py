"""snapshot_torch.py FILE [MODE]: leaks 4 MiB a step, writes PyTorch's own snapshot, and prints PyTorch's figures.

The modes: "python" and "all" choose the stacks, "short" keeps only the latest events, "state" keeps none, and "refused"
ends with a request that is too large.
"""

import json
import sys

import torch

mode = sys.argv[2] if len(sys.argv) > 2 else "python"
if mode != "state":
    entries = 100 if mode == "short" else 100_000
    torch.cuda.memory._record_memory_history(stacks="all" if mode == "all" else "python", max_entries=entries)
weights = torch.ones(1024, 1024, device="cuda")
kept = []
for _ in range(30):
    scratch = weights.repeat(4, 1) + 1
    kept.append(weights * 2)  # blame
    scratch.sum().item()
    torch.ones(100, device="cuda")
    del scratch
if mode == "refused":
    try:
        torch.empty(1 << 40, device="cuda")
    except torch.OutOfMemoryError:
        pass
torch.cuda.memory._dump_snapshot(sys.argv[1])
figures = torch.cuda.memory_stats()
print(json.dumps({name: figures[name] for name in ("allocated_bytes.all.peak", "allocated_bytes.all.current",
                                                   "reserved_bytes.all.peak", "reserved_bytes.all.current")}))
