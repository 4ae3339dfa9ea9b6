// Creates and destroys a buffer, a stream and an event in each step.
#include "../common.cuh"

int main() {
  float* state = allocate(mib);

  for (int step = 0; step < 200; ++step) {
    cudaStream_t stream = nullptr;
    cudaEvent_t done = nullptr;
    check(cudaStreamCreate(&stream));
    check(cudaEventCreate(&done));
    float* buffer = allocate((1 + step % 7) * mib);
    compute(state, stream);
    check(cudaFree(buffer));
    check(cudaEventDestroy(done));
    check(cudaStreamDestroy(stream));
  }
}
