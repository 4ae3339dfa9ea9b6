// What the CUDA programs of the corpus share.
#pragma once

#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

inline constexpr std::size_t mib = std::size_t{1} << 20U;

inline void check(cudaError_t result) {
  if (result == cudaSuccess) return;
  std::fprintf(stderr, "%s\n", cudaGetErrorName(result));
  std::exit(1);
}

__global__ void advance(float* values) { values[threadIdx.x] += 1; }
__global__ void smooth(float* values) { values[threadIdx.x] *= 0.5F; }

inline float* allocate(std::size_t bytes) {
  float* values = nullptr;
  check(cudaMalloc(&values, bytes));
  return values;
}

/// Does the work of one step, and waits for it.
inline void compute(float* values, cudaStream_t stream = nullptr) {
  advance<<<1, 32, 0, stream>>>(values);
  smooth<<<1, 32, 0, stream>>>(values);
  check(cudaStreamSynchronize(stream));
}
