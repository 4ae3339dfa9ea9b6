// What the C++ examples share. They use the driver API and PTX, so that they build without nvcc.
#pragma once

#include <cuda.h>

#include <cstdio>
#include <cstdlib>

inline constexpr std::size_t kib = 1024;
inline constexpr std::size_t mib = 1024 * kib;

inline void check(CUresult result) {
  if (result == CUDA_SUCCESS) return;
  const char* name = "an unknown error";
  cuGetErrorName(result, &name);
  std::fprintf(stderr, "CUDA answered %s\n", name);
  std::exit(1);
}

inline void start_cuda() {
  CUcontext context = nullptr;
  check(cuInit(0));
  check(cuDevicePrimaryCtxRetain(&context, 0));
  check(cuCtxSetCurrent(context));
}

inline CUfunction load_kernel(const char* ptx, const char* name) {
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  check(cuModuleLoadData(&module, ptx));
  check(cuModuleGetFunction(&kernel, module, name));
  return kernel;
}
