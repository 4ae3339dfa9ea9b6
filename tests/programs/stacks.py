"""Allocates from many kinds of frame, each time another size, and prints Python's own stack for each size."""

import asyncio
import ctypes
import functools
import itertools
import json
import sys
import threading
import traceback

import driver

driver.start()
sizes = itertools.count(1)
expected = {}


def note(size):
    frames = traceback.walk_stack(sys._getframe(1))
    expected[size] = [[frame.f_code.co_name, frame.f_code.co_filename, line] for frame, line in frames]
    return ctypes.c_size_t(size)


def take():
    pointer = ctypes.c_uint64()
    assert driver.cuda.cuMemAlloc_v2(ctypes.byref(pointer), note(next(sizes))) == 0
    assert driver.cuda.cuMemFree_v2(pointer) == 0


def größe():
    take()


def 分配():
    größe()


def numbers():
    for i in range(3):
        take()
        yield i


def delegate():
    yield from numbers()


async def task():
    await asyncio.sleep(0)
    take()


async def tasks():
    await asyncio.gather(task(), task())


class Layer:
    take()

    def __init__(self):
        take()

    @property
    def weights(self):
        take()

    def __call__(self, depth):
        return self(depth - 1) if depth % 10 else recurse(depth)

    def __getitem__(self, key):
        take()

    def __del__(self):
        take()


def recurse(depth):
    return recurse(depth - 1) if depth else take()


def fresh_code(thread, rounds):
    """Each code object dies before the next is made, which then tends to get its address."""
    for i in range(rounds):
        source = "\n" * (i % 7) + f"def f{i}():\n    take()\nf{i}()"
        scope = {"take": take}
        exec(compile(source, f"<🧪 {thread} é{i}>", "exec"), scope)
        scope.clear()


def through_native_code():
    compare = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(lambda a, b: take() or 0)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, compare)


def everything(thread):
    driver.start()
    分配()
    sum(delegate())
    [take() for _ in range(2)]
    sorted([1, 2], key=lambda x: take() or x)
    functools.partial(recurse, 150)()
    asyncio.run(tasks())
    # Often enough for the interpreter to specialise the calls.
    for _ in range(40):
        layer = Layer()
        layer.weights, layer[0], layer(13)
        del layer
    try:
        raise ValueError
    except ValueError:
        take()
    fresh_code(thread, 60)
    through_native_code()


def churn():
    while not done.is_set():
        eval(compile("[n * n for n in range(50)]", "<churn>", "eval"))


sys.setswitchinterval(1e-5)
done = threading.Event()
threading.Thread(target=churn).start()
try:
    workers = [threading.Thread(target=everything, args=(n,)) for n in range(3)]
    for worker in workers:
        worker.start()
    everything("main")
    for worker in workers:
        worker.join()
finally:
    done.set()
print(json.dumps(expected))
