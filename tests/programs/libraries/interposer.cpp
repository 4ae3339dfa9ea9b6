// A library of the user's that is preloaded in front of the driver, as those that enforce quotas are.
#include <cuda.h>
#include <dlfcn.h>

#include <cstdio>

CUresult cuMemAlloc(CUdeviceptr* pointer, size_t bytes) {
  // If dlsym took its caller to be an earlier library, this would find itself.
  const auto next = reinterpret_cast<decltype(&cuMemAlloc)>(dlsym(RTLD_NEXT, "cuMemAlloc_v2"));
  std::printf("interposed %zu\n", bytes);
  return next(pointer, 2 * bytes);
}
