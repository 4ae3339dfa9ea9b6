// Takes buffers of many sizes from a stream-ordered pool that never releases memory.
#include "../common.cuh"

int main() {
  float* state = allocate(mib);
  cudaMemPool_t pool = nullptr;
  unsigned long long never = ~0ULL;
  check(cudaDeviceGetDefaultMemPool(&pool, 0));
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &never));
  for (int step = 0; step < 300; ++step) {
    float* buffer = nullptr;
    check(cudaMallocAsync(&buffer, (1 + step * 53 % 400) * mib, nullptr));
    compute(state);
    check(cudaFreeAsync(buffer, nullptr));
  }
}
