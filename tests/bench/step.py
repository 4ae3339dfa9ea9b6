"""A launch-bound training step. For each number on stdin it runs so many steps and prints their median time.

The argument "snapshot" turns PyTorch's own memory history on. With "decode", a step generates one token instead.
"""

import contextlib
import json
import os
import pathlib
import statistics
import sys
import time

import torch

CORES = sorted(os.sched_getaffinity(0))


def training_steps():
    layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 6).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    batch = torch.randn(8, 32, 256, device="cuda")
    while True:
        model(batch).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        yield


@torch.no_grad()
def decoding_steps():
    """GPT-2 with random weights, which starts a new text after every hundred tokens."""
    import transformers

    model = transformers.GPT2LMHeadModel(transformers.GPT2Config()).cuda().eval()
    while True:
        token, cache = torch.zeros(1, 1, dtype=torch.long, device="cuda"), None
        for _ in range(100):
            output = model(token, past_key_values=cache, use_cache=True)
            token, cache = output.logits.argmax(-1), output.past_key_values
            yield


def timed_step():
    start = time.perf_counter_ns()
    next(steps)
    torch.cuda.synchronize()
    return time.perf_counter_ns() - start


def pin_threads():
    """The main thread and autograd's take turns, so they share one core, and all others share the remaining cores.
    Left to the scheduler, two identical processes can differ by more than any tool costs."""
    for thread in pathlib.Path("/proc/self/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            is_launching = int(thread.name) == os.getpid() or "autograd" in (thread / "comm").read_text()
            os.sched_setaffinity(int(thread.name), CORES[-1:] if is_launching else CORES[:-1] or CORES)


if "snapshot" in sys.argv:
    torch.cuda.memory._record_memory_history(stacks="python", max_entries=100_000)
torch.manual_seed(0)
steps = decoding_steps() if "decode" in sys.argv else training_steps()
for line in sys.stdin:
    median = statistics.median(timed_step() for _ in range(int(line)))
    pin_threads()
    print("step", median, flush=True)
figures = {"peak": torch.cuda.max_memory_allocated(), "blocks": torch.cuda.memory_stats()["allocation.all.allocated"]}
print(json.dumps(figures), flush=True)
