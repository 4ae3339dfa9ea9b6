// Frees only one of its two stream-ordered buffers.
#include "../common.cuh"

int main() {
  float* state = allocate(mib);

  for (int step = 0; step < 100; ++step) {
    float* input = nullptr;
    float* output = nullptr;
    check(cudaMallocAsync(&input, 8 * mib, nullptr));
    check(cudaMallocAsync(&output, 8 * mib, nullptr));  // blame: blocks
    compute(state);
    check(cudaFreeAsync(input, nullptr));
  }
}
