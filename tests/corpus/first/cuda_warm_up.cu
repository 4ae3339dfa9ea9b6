// Allocates and initialises a hundred tiles, and then computes on them.
#include "../common.cuh"

int main() {
  float* state = allocate(mib);
  std::vector<float*> tiles;
  for (int step = 0; step < 100; ++step) {
    tiles.push_back(allocate(4 * mib));
    advance<<<1, 32>>>(tiles.back());
  }
  for (int step = 0; step < 100; ++step) compute(state);
}
