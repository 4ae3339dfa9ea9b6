// A library that takes 3 MiB in two blocks while it is being loaded.
#include <cuda.h>

#include <cstdlib>

namespace {

constexpr std::size_t mib = std::size_t{1} << 20U;

// An entry of a table is filled by another kind of relocation than a call is.
decltype(&cuMemAlloc) volatile allocate_by_table = cuMemAlloc;

__attribute__((constructor)) void use_cuda() {
  CUcontext context = nullptr;
  CUdeviceptr block = 0;
  if (cuInit(0) != CUDA_SUCCESS || cuDevicePrimaryCtxRetain(&context, 0) != CUDA_SUCCESS ||
      cuCtxSetCurrent(context) != CUDA_SUCCESS || cuMemAlloc(&block, mib) != CUDA_SUCCESS ||
      allocate_by_table(&block, 2 * mib) != CUDA_SUCCESS)
    std::exit(99);
}

}  // namespace
