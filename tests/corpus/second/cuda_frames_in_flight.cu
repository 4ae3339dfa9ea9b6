// Keeps a ring of eight frames in flight, each with an event.
#include "../common.cuh"

int main() {
  std::vector<std::pair<float*, cudaEvent_t>> ring;
  for (int frame = 0; frame < 150; ++frame) {
    auto& [pixels, done] = ring.emplace_back(allocate(8 * mib), nullptr);
    check(cudaEventCreate(&done));
    compute(pixels);
    if (ring.size() <= 8) continue;
    check(cudaFree(ring.front().first));
    check(cudaEventDestroy(ring.front().second));
    ring.erase(ring.begin());
  }
}
