"""Uses PyTorch's allocator, the fake or the real one. The argument names a function."""

import atexit
import ctypes
import os
import random
import signal
import sys
import time

import driver

MIB = 1 << 20
if sys.argv[1] == "late_import":
    driver.allocate(MIB)
import torch  # noqa: E402


def tensor(size):
    return torch.empty(size, dtype=torch.uint8, device="cuda")


def changing_lengths():
    """Takes as many tensors as the second argument says, in steps of a thousand whose sizes change."""
    lengths = random.Random(1)
    for _ in range(int(sys.argv[2]) // 1000):
        unit = lengths.randrange(16, 128) << 10
        saved = [[tensor(unit * factor) for factor in (1, 48, 4, 160)][0] for _ in range(250)]
        del saved


def request_sizes():
    """Serves requests of random size. The arguments are the seed, their number, and the MiB that each adds."""
    seed, count, drift = map(int, sys.argv[2:])
    sizes = random.Random(seed)
    for step in range(count):
        size = (sizes.randrange(16, 80) + drift * step) * MIB
        first = tensor(size)
        second = tensor(size // 2)
        third = tensor(size // 4)
        del first, second, third


def steps():
    weights = tensor(64 * MIB), driver.mark_line("weights")
    for step in (3, 2, 1):
        activations = [tensor(32 * MIB) for _ in range(step)], driver.mark_line("activations")
        del activations
    torch.cuda.empty_cache()
    print("peak", torch.cuda.max_memory_allocated() // MIB)
    if hasattr(torch, "profiler_reports"):
        print("reports", torch.profiler_reports())
    return weights


late_import = steps


def leak():
    """The cache grows at one line, and the tensors that stay come from another."""
    history = []
    for _ in range(40):
        tensor(32 * MIB)
        history.append(tensor(16 * MIB)), driver.mark_line("kept")


def keep_to_the_end():
    """Only Python's shutdown frees what this returns."""
    tensor(8 * MIB)
    return tensor(64 * MIB), driver.mark_line("kept")


def allocate_at_exit():
    """An exit handler that runs after memtally's frees the first tensor, and then takes another."""
    kept = []
    atexit.register(lambda: (kept.clear(), kept.append(tensor(32 * MIB))))
    kept.append(tensor(64 * MIB))
    time.sleep(0.01)


def nearly_all():
    """An eighth of the card, less a little."""
    return (torch.cuda.mem_get_info()[0] - 512 * MIB) // (16 * MIB) * 2 * MIB


def fragment():
    size = nearly_all()
    large = [tensor(size) for _ in range(8)]
    pins = []
    for i in range(8):
        large[i] = None
        large[i] = tensor(size - 4 * MIB)
        pins.append(tensor(4 * MIB)), driver.mark_line("pin")
    large.clear()
    driver.mark_line("refused"), tensor(2 * size)


def survive():
    size = nearly_all()
    [tensor(size) for _ in range(8)]
    tensor(2 * size)
    sys.exit(1)


def fill():
    size = nearly_all()
    kept = []
    while True:
        driver.mark_line("refused"), kept.append(tensor(size))


def limit():
    torch.cuda.set_per_process_memory_fraction(0.01)
    driver.mark_line("refused"), tensor(nearly_all())


SLEEPER = os.path.join(os.path.dirname(__file__), "..", "bin", "libsleeper.so")


def own_pool(way):
    """A MemPool whose segments come from a library of ours, and its allocator, which must outlive it."""
    torch.cuda.mem_get_info()
    allocator = torch.cuda.memory.CUDAPluggableAllocator(SLEEPER, "take_" + way, "give_" + way)
    return torch.cuda.MemPool(allocator.allocator()), allocator


def sleep_wake():
    """The memory under three tensors is released and mapped again. A second argument names a variation."""
    variation = sys.argv[2]
    pool, allocator = own_pool("mapped")
    library = ctypes.CDLL(SLEEPER)
    with torch.cuda.use_mem_pool(pool):
        weights = [tensor(32 * MIB) for _ in range(3)]
    time.sleep(0.05)
    library.fall_asleep()
    if variation == "free":
        weights.pop()
    time.sleep(0.3)
    if variation == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    library.wake_up(4 if variation == "pieces" else 1)
    time.sleep(0.05)
    weights.append(tensor(128 * MIB))
    print("peak", torch.cuda.max_memory_allocated() // MIB, flush=True)
    os._exit(0)  # PyTorch cannot be relied on to destroy a pool before its allocator.


def fill_own_pool():
    pool, allocator = own_pool(sys.argv[2])
    size = nearly_all()
    kept = []
    try:
        with torch.cuda.use_mem_pool(pool):
            while True:
                driver.mark_line("refused"), kept.append(tensor(size))
    except torch.cuda.OutOfMemoryError:
        os._exit(1)


def refused_often():
    """Each refusal by PyTorch follows the driver's refusals of its attempts. The last one is not caught."""
    size = nearly_all()
    kept = [tensor(size) for _ in range(8)]
    for _ in range(int(sys.argv[2]) - 1):
        try:
            tensor(size)
        except torch.cuda.OutOfMemoryError:
            pass
    driver.mark_line("refused"), kept.append(tensor(size))


kept = globals()[sys.argv[1]]()
