// A program with an allocator of its own, which cuts blocks out of one allocation of the driver's.
#include <dlfcn.h>

#include <cstdint>
#include <cstdlib>

#include "tests/programs/scenario.hpp"

namespace {

using ReportBlock = void (*)(std::uint64_t address, std::uint64_t bytes);

[[gnu::noinline]] void use_toy_blocks(ReportBlock report, CUdeviceptr cache) {
  report(cache, 3 * mib);
  report(cache + 3 * mib, 2 * mib);
  report(cache, 0);
}

}  // namespace

SCENARIO(toy) {
  start_cuda();
  void* library = dlopen(std::getenv("CUDA_INJECTION64_PATH"), RTLD_NOW | RTLD_NOLOAD);
  const auto report = reinterpret_cast<ReportBlock>(dlsym(library, "memtally_toy_block"));
  // Without the adapter, the program still takes its cache.
  const CUdeviceptr cache = allocate(16 * mib);
  if (report != nullptr) use_toy_blocks(report, cache);
}
