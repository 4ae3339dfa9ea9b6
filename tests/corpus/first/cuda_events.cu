// Creates an event for each step and never destroys it.
#include "../common.cuh"

int main() {
  float* state = allocate(mib);

  for (int step = 0; step < 500; ++step) {
    cudaEvent_t done = nullptr;
    check(cudaEventCreate(&done));  // blame: objects
    compute(state);
    check(cudaEventRecord(done));
  }
}
