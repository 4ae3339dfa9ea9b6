// A program that allocates 64 MiB, while nvidia-smi shows gigabytes. One kernel has a local array of 16 KiB,
// and the driver sets that much aside for every thread that the GPU can hold.
#include "common.hpp"

namespace {

constexpr const char* histogram_ptx = R"(.version 7.0
.target sm_50
.address_size 64
.visible .entry histogram(.param .u64 result) {
  .local .align 4 .b8 bins[16384];
  .reg .b64 out, bin, offset;
  .reg .b32 value;
  mov.u32 value, %tid.x;
  mul.wide.u32 offset, value, 4;
  mov.u64 bin, bins;
  add.u64 bin, bin, offset;
  st.local.u32 [bin], value;
  ld.local.u32 value, [bins+64];
  ld.param.u64 out, [result];
  st.global.u32 [out], value;
  ret;
}
)";

}  // namespace

int main() {
  start_cuda();
  CUfunction histogram = load_kernel(histogram_ptx, "histogram");
  CUdeviceptr result = 0;
  check(cuMemAlloc(&result, 64 * mib));
  void* argument = &result;
  check(cuLaunchKernel(histogram, 1, 1, 1, 32, 1, 1, 0, nullptr, &argument, nullptr));  // Takes gigabytes.
  check(cuCtxSynchronize());
  check(cuMemFree(result));
}
