// Refines its mesh four times, and frees the coarser one each time.
#include "../common.cuh"

int main() {
  for (std::size_t size = mib; size <= 256 * mib; size *= 4) {
    float* mesh = allocate(size);
    for (int step = 0; step < 80; ++step) compute(mesh);
    check(cudaFree(mesh));
  }
}
