"""Just enough of PyTorch for the scripts that also run on a GPU, over the fake allocator."""

import contextlib
import ctypes
import os
import types

import driver
from torch import _C  # noqa: F401

_folder = os.path.join(os.path.dirname(__file__), "..", "..", "torch")
_c10 = ctypes.CDLL(os.path.join(_folder, "libc10.so"))
profiler_reports = _c10.profiler_reports
_allocator = ctypes.CDLL(os.path.join(_folder, os.environ.get("FAKE_TORCH", ""), "libc10_cuda.so"))
_allocator.take_block.restype = ctypes.c_uint64
_allocator.reserved_bytes.restype = ctypes.c_size_t
_sizes = {"now": 0, "peak": 0}
uint8 = None


class OutOfMemoryError(RuntimeError):
    pass


class Tensor:
    is_cuda = True
    requires_grad = False

    def __init__(self, size):
        driver.start()
        self.size = self.nbytes = size
        self.block = _allocator.take_block(ctypes.c_size_t(size))
        if not self.block:
            raise OutOfMemoryError(size)
        _sizes["now"] += size
        _sizes["peak"] = max(_sizes.values())

    def data_ptr(self):
        return self.block

    def __del__(self, give=_allocator.return_block, address=ctypes.c_uint64, sizes=_sizes):
        if self.block:
            sizes["now"] -= self.size
            give(address(self.block))


def empty(size, dtype, device):
    return Tensor(size)


@contextlib.contextmanager
def no_grad():
    _c10.set_grad_enabled(False)
    try:
        yield
    finally:
        _c10.set_grad_enabled(True)


class CUDAPluggableAllocator:
    def __init__(self, path, take, give):
        self.take = getattr(ctypes.CDLL(path), take)

    def allocator(self):
        return self


class MemPool:
    def __init__(self, allocator):
        self.take = allocator.take


@contextlib.contextmanager
def use_mem_pool(pool):
    _allocator.use_pool(pool.take)
    try:
        yield
    finally:
        _allocator.use_pool(None)


def _use_blas(workspace=32 << 20):
    driver.start()
    _allocator.use_blas(ctypes.c_size_t(workspace))


cuda = types.SimpleNamespace(
    MemPool=MemPool,
    OutOfMemoryError=OutOfMemoryError,
    memory=types.SimpleNamespace(CUDAPluggableAllocator=CUDAPluggableAllocator),
    use_mem_pool=use_mem_pool,
    empty_cache=_allocator.empty_cache,
    mem_get_info=driver.memory_info,
    current_blas_handle=_use_blas,
    memory_allocated=lambda: _sizes["now"],
    memory_reserved=_allocator.reserved_bytes,
    reset_peak_memory_stats=lambda: _sizes.update(peak=_sizes["now"]),
    max_memory_allocated=lambda: _sizes["peak"],
    set_per_process_memory_fraction=lambda part: _allocator.set_limit(
        ctypes.c_size_t(int(part * driver.memory_info()[1]))),
)
