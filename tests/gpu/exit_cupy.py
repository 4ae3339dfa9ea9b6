"""Has a Ctrl-C arrive just before CuPy frees an array, and then exits with a plan in the cache of FFT plans."""

import _thread
import operator

import cupy

arrays = [cupy.zeros(1024)]
try:
    # No bytecode runs between these two calls, so the interrupt is pending when the array is freed.
    list(map(operator.call, [_thread.interrupt_main, arrays.clear]))
    print("the interrupt was lost")
except KeyboardInterrupt:
    print("interrupted")
cupy.fft.fft(cupy.zeros((4, 10007), dtype=cupy.complex64))
