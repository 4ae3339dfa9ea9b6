// Makes a cuFFT plan for each step and never destroys it.
#include <cufft.h>

#include "../common.cuh"

int main() {
  float* state = allocate(mib);

  for (int step = 0; step < 40; ++step) {
    cufftHandle plan = 0;
    cufftPlan1d(&plan, 1 << 20U, CUFFT_C2C, 1);  // blame: objects
    compute(state);
  }
}
