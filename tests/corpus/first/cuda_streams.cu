// Creates a stream for each step and never destroys it.
#include "../common.cuh"

int main() {
  float* state = allocate(mib);

  for (int step = 0; step < 300; ++step) {
    cudaStream_t stream = nullptr;
    check(cudaStreamCreate(&stream));  // blame: objects
    compute(state, stream);
  }
}
