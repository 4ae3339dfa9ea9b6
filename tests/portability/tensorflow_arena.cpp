// Drives TensorFlow's own allocator over the fake driver, and prints the allocator's figure for its peak.
#include <cuda.h>

#include <cstdio>
#include <memory>
#include <random>
#include <vector>

#include "tensorflow/core/common_runtime/bfc_allocator.h"
#include "tensorflow/core/platform/env.h"

namespace {

class DriverMemory : public tsl::SubAllocator {
 public:
  DriverMemory() : SubAllocator({}, {}) {}

  void* Alloc(size_t /*alignment*/, size_t bytes, size_t* received) override {
    CUdeviceptr block = 0;
    *received = bytes;
    return cuMemAlloc(&block, bytes) == CUDA_SUCCESS ? reinterpret_cast<void*>(block) : nullptr;
  }
  void Free(void* block, size_t /*bytes*/) override { cuMemFree(reinterpret_cast<CUdeviceptr>(block)); }
  [[nodiscard]] bool SupportsCoalescing() const override { return false; }
};

}  // namespace

int main() {
  // As in a build for GPUs, the context is created from within TensorFlow's library.
  CUcontext context = nullptr;
  delete tsl::Env::Default()->StartThread({}, "start", [&] {
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
  });
  cuCtxSetCurrent(context);

  tsl::Allocator* arena =
      new tsl::BFCAllocator(std::make_unique<DriverMemory>(), size_t{8} << 30U, "GPU_0_bfc", {});
  std::mt19937 random(1);
  std::vector<void*> blocks(40);
  for (int turn = 0; turn < 2000; ++turn) {
    void*& block = blocks[random() % blocks.size()];
    if (block != nullptr) arena->DeallocateRaw(block);
    block = arena->AllocateRaw(64, 1 + random() % (16U << 20U), {});
  }
  std::printf("%lld\n", static_cast<long long>(arena->GetStats()->peak_bytes_in_use));
}
