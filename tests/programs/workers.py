"""Three workers from multiprocessing each take memory through the driver API. The argument is the start method."""

import ctypes
import multiprocessing
import sys


def take(mebibytes):
    cuda = ctypes.CDLL("libcuda.so.1")
    context, pointer = ctypes.c_void_p(), ctypes.c_uint64()
    assert cuda.cuInit(0) == 0
    assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert cuda.cuCtxSetCurrent(context) == 0
    assert cuda.cuMemAlloc_v2(ctypes.byref(pointer), ctypes.c_size_t(mebibytes << 20)) == 0


if __name__ == "__main__":
    workers = [multiprocessing.get_context(sys.argv[1]).Process(target=take, args=(n,)) for n in (1, 2, 4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    sys.exit(max(abs(worker.exitcode) for worker in workers))
