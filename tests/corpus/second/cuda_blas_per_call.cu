// Its helper creates a cuBLAS handle for each call.
#include <cublas_v2.h>

#include "../common.cuh"

float norm_of(const float* values) {
  cublasHandle_t handle = nullptr;
  cublasCreate(&handle);  // blame: objects
  float norm = 0;
  cublasSnrm2(handle, 32, values, 1, &norm);
  return norm;
}

int main() {
  float* state = allocate(mib);
  for (int step = 0; step < 25; ++step) {
    compute(state);
    norm_of(state);
  }
}
