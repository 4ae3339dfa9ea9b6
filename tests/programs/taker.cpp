// A library that takes memory. It is built twice, under two names.
#include <cuda.h>

#include <cstddef>

extern "C" __attribute__((visibility("default"))) CUresult take(std::size_t bytes) {
  static CUdeviceptr pointer = 0;
  // Volatile, so that the call is no jump and this library stays on the stack.
  const volatile CUresult result = cuMemAlloc(&pointer, bytes);
  return result;
}
