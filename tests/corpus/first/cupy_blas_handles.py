"""Creates a cuBLAS handle for each request and never destroys it."""

import cupy

values = cupy.ones(1000)
for _ in range(30):
    cupy.cuda.cublas.create()  # blame: objects
    (values * 2).sum().item()
