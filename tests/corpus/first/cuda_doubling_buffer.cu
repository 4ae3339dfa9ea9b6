// Doubles a buffer whenever a request outgrows it.
#include "../common.cuh"

int main() {
  float* state = allocate(mib);
  std::size_t capacity = mib;
  for (int step = 0; step < 400; ++step) {
    const std::size_t needed = (1 + step * 37 % 200) * mib;
    if (needed > capacity) {
      check(cudaFree(state));
      state = allocate(capacity = 2 * needed);
    }
    compute(state);
  }
}
