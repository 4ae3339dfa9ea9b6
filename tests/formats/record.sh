#!/usr/bin/env bash
# record.sh KIT: makes the samples of today's format in the working folder, on a GPU. Their .json files are the output of
# memtally report --json --top 2, on a copy, on a machine that lacks the programs.
set -euo pipefail
kit=$(readlink -f "$1")

"$kit/prefix/bin/memtally" run --quiet -o job.db -- sh -c \
  "$kit/bin/pool; $kit/bin/leak; python3 $kit/scripts/arrays.py; python3 $kit/scripts/tensors.py fragment" || [ -e job.db ]

export CUDA_INJECTION64_PATH=$kit/prefix/lib/libmemtally.so NVTX_INJECTION64_PATH=$kit/prefix/lib/libmemtally.so
MEMTALLY_OUTPUT=killed.db MEMTALLY_RING_SIZE=256K python3 -c '
import os, time, torch
torch.cuda.nvtx.range_push("never closed")
kept = [torch.empty(1 << 20, device="cuda") for _ in range(8)]
time.sleep(0.5)
del kept[:3]
kept.append(torch.empty(1 << 24, device="cuda"))
os.kill(os.getpid(), 9)' || [ -e killed.db-ring ]
rm killed.db-shm
