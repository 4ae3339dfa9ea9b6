// Instantiates its graph again for each step, and keeps the old instances.
#include "../common.cuh"

int main() {
  float* state = allocate(mib);
  cudaStream_t stream = nullptr;
  cudaGraph_t graph = nullptr;
  check(cudaStreamCreate(&stream));
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  advance<<<1, 32, 0, stream>>>(state);
  check(cudaStreamEndCapture(stream, &graph));
  for (int step = 0; step < 200; ++step) {
    cudaGraphExec_t instance = nullptr;
    check(cudaGraphInstantiate(&instance, graph));  // blame: objects
    check(cudaGraphLaunch(instance, stream));
  }
}
