// The same kinds of memory through the runtime API. It needs nvcc to build, and a GPU to run.
#include <cstdio>
#include <cstdlib>

__device__ int lookup_table[1000];

__global__ void fill(int* values) { *values = lookup_table[threadIdx.x]; }

static void ok(cudaError_t error) {
  if (error != cudaSuccess) std::exit(99);
}

int main() {
  int* small = nullptr;
  std::printf("allocation %d\n", __LINE__), ok(cudaMalloc(&small, 32));
  fill<<<3, 64>>>(small);
  std::printf("free %d\n", __LINE__), ok(cudaFree(small));

  void* pointer = nullptr;
  size_t pitch = 0;
  cudaArray_t array = nullptr;
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float4>();
  ok(cudaMallocPitch(&pointer, &pitch, 1000, 1000));
  ok(cudaMallocArray(&array, &format, 1000, 500));
  ok(cudaMallocAsync(&pointer, 10 << 20, cudaStreamPerThread));
  ok(cudaFreeAsync(pointer, cudaStreamPerThread));
  ok(cudaMallocHost(&pointer, 1 << 20));
  ok(cudaMallocManaged(&pointer, 2 << 20));

  // The program's last error is its own.
  if (cudaMalloc(&pointer, size_t{1} << 40) != cudaErrorMemoryAllocation) return 98;
  if (cudaGetLastError() != cudaErrorMemoryAllocation || cudaGetLastError() != cudaSuccess) return 97;
  ok(cudaDeviceSynchronize());
  ok(cudaDeviceReset());
  ok(cudaMalloc(&pointer, 64));
}
