// Stands for a statically linked CUDA runtime: the same sort of names, in the program's own file.
#include <cuda.h>

extern "C" {

[[gnu::noinline]] int libcudart_static_5f3a(CUdeviceptr* pointer, size_t bytes) {
  return bytes != 0 ? -static_cast<int>(cuMemAlloc(pointer, bytes)) : -static_cast<int>(cuMemFree(*pointer));
}

int cudaMalloc(CUdeviceptr* pointer, size_t bytes) { return -libcudart_static_5f3a(pointer, bytes); }

int cudaFree(CUdeviceptr pointer) { return -libcudart_static_5f3a(&pointer, 0); }
}
