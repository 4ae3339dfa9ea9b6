"""Keeps a device array of Numba's from every step, and takes one block through cuda-python."""

import sys

import numpy

# Some releases of numba-cuda still refer to this name, which NumPy has dropped.
numpy.row_stack = numpy.vstack

from cuda.bindings import driver  # noqa: E402
from numba import cuda  # noqa: E402


@cuda.jit
def count_up(array):
    array[cuda.grid(1)] += 1


kept = []
for _ in range(20):
    kept.append(cuda.to_device(numpy.zeros(1 << 20, numpy.float32)))
    count_up[4096, 256](kept[-1])
if "cuda-python" in sys.argv:
    driver.cuMemAlloc(1 << 28)
