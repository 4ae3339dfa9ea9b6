"""Just enough of CuPy for the scripts that also run on a GPU. Its pool reuses blocks of the same size."""

import os

import driver
from cupy.cuda.memory_hook import get_memory_hooks

uint8 = None


class OutOfMemoryError(MemoryError):
    pass


class Pool:
    def __init__(self):
        self.idle = []
        self.used = self.limit = 0

    def used_bytes(self):
        return self.used

    def set_limit(self, size):
        self.limit = size

    def take(self, size):
        block = 0
        try:
            if self.limit and self.used + size > self.limit:
                raise OutOfMemoryError(size)
            fitting = [entry for entry in self.idle if entry[1] == size]
            block = self.idle.pop(self.idle.index(fitting[0]))[0] if fitting else driver.allocate(size)
            self.used += size
            return block
        finally:
            for hook in get_memory_hooks().values():
                hook.malloc_postprocess(device_id=0, size=size, mem_size=size, mem_ptr=block, pmem_id=0)

    def give(self, block, size, hooks=get_memory_hooks):
        for hook in hooks().values():
            hook.free_preprocess(device_id=0, mem_size=size, mem_ptr=block, pmem_id=0)
        self.used -= size
        self.idle.append((block, size))


class Array:
    block = 0

    def __init__(self, size):
        self.size = size
        self.block = _pool.take(size)

    def __del__(self, write=os.write, error=Exception):
        try:
            if self.block:
                self.pool.give(self.block, self.size)
        except error:
            # The real one complains even when Python no longer has a sys.stderr.
            write(2, b"Error in sys.excepthook\n")


_pool = Array.pool = Pool()


def get_default_memory_pool():
    return _pool


def empty(size, dtype):
    return Array(size)
