// Forgets to free its buffer on an error path that one step in forty takes.
#include "../common.cuh"

int main() {
  float* state = allocate(mib);

  for (int step = 0; step < 500; ++step) {
    float* buffer = nullptr;
    check(cudaMalloc(&buffer, 4 * mib));  // blame: blocks
    compute(state);
    if (step % 40 == 7) continue;
    check(cudaFree(buffer));
  }
}
