// Allocates a small managed result for each step and never frees it.
#include "../common.cuh"

int main() {
  float* state = allocate(mib);
  for (int step = 0; step < 100; ++step) {
    float* result = nullptr;
    check(cudaMallocManaged(&result, 4096));  // blame: blocks
    compute(state);
  }
}
