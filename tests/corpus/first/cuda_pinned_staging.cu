// Takes a pinned staging buffer for each transfer and keeps it.
#include "../common.cuh"

int main() {
  float* state = allocate(mib);

  for (int step = 0; step < 60; ++step) {
    void* staging = nullptr;
    check(cudaMallocHost(&staging, mib));  // blame: blocks
    check(cudaMemcpy(state, staging, mib, cudaMemcpyHostToDevice));
    compute(state);
  }
}
