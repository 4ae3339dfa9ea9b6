// From the middle of the run on, it allocates a new grid without freeing the old one.
#include "../common.cuh"

int main() {
  float* grid = allocate(mib);
  for (int step = 0; step < 600; ++step) {
    if (step > 350 && step % 10 == 0) check(cudaMalloc(&grid, 6 * mib));  // blame: blocks
    for (int sweep = 0; sweep < 3; ++sweep) compute(grid);
  }
}
