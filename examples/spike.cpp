// A solver that seems to need a little over 1 GiB. Once, for a few milliseconds, it regrids into a finer copy
// while it still holds the old one. nvidia-smi is unlikely to catch that moment, and a smaller card would not
// survive it.
#include <chrono>
#include <thread>

#include "common.hpp"

namespace {

// Adds 1 to each 32-bit cell.
constexpr const char* relax_ptx = R"(.version 7.0
.target sm_50
.address_size 64
.visible .entry relax(.param .u64 cells) {
  .reg .b32 block, thread;
  .reg .b64 base, cell;
  ld.param.u64 base, [cells];
  mov.u32 block, %ctaid.x;
  mov.u32 thread, %tid.x;
  mad.lo.u32 thread, block, 256, thread;
  mad.wide.u32 cell, thread, 4, base;
  red.global.add.u32 [cell], 1;
  ret;
}
)";

void relax(CUfunction kernel, CUdeviceptr cells, std::size_t bytes) {
  void* argument = &cells;
  check(cuLaunchKernel(kernel, static_cast<unsigned>(bytes / 1024), 1, 1, 256, 1, 1, 0, nullptr, &argument,
                       nullptr));
}

CUdeviceptr make_grid(std::size_t bytes) {
  CUdeviceptr grid = 0;
  check(cuMemAlloc(&grid, bytes));
  return grid;
}

void step(CUfunction kernel, CUdeviceptr grid) {
  CUdeviceptr residual = 0;
  check(cuMemAllocAsync(&residual, 128 * mib, nullptr));
  relax(kernel, grid, 1024 * mib);
  relax(kernel, residual, 128 * mib);
  check(cuMemFreeAsync(residual, nullptr));
  check(cuCtxSynchronize());
  std::this_thread::sleep_for(std::chrono::milliseconds(5));
}

void regrid(CUfunction kernel) {
  const CUdeviceptr fine = make_grid(2048 * mib);
  relax(kernel, fine, 2048 * mib);
  check(cuMemFree(fine));
}

}  // namespace

int main() {
  start_cuda();
  CUfunction kernel = load_kernel(relax_ptx, "relax");

  void* staging = nullptr;
  check(cuMemAllocHost(&staging, 16 * mib));
  const CUdeviceptr grid = make_grid(1024 * mib);
  for (int i = 0; i < 60; ++i) {
    step(kernel, grid);
    if (i == 40) regrid(kernel);
  }
  check(cuMemFree(grid));
  check(cuMemFreeHost(staging));
}
