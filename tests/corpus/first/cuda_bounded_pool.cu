// Fills a pool of buffers during the first half of the run, and then reuses them.
#include "../common.cuh"

int main() {
  float* state = allocate(mib);
  std::vector<float*> pool;
  for (int step = 0; step < 200; ++step) {
    if (pool.size() < 100) pool.push_back(allocate(2 * mib));
    compute(state);
  }
}
