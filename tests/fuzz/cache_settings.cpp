// Fuzzes the parser of PYTORCH_CUDA_ALLOC_CONF, and the models under whatever it accepts.
#include <cstdlib>

#include "tools/simulate/replay.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace memtally;
  using Kind = Workload::Operation::Kind;
  Cache cache{CacheKind::size_classes};
  cache.settings.apply({reinterpret_cast<const char*>(data), size});

  // The same bytes also give the sizes of requests, each of which frees the one that came three before it.
  Workload workload{.is_private = {false}};
  for (std::uint32_t i = 0; i < size; ++i) {
    workload.requests.push_back({std::uint64_t{data[i]} << (i % 24)});
    workload.operations.push_back({Kind::take, i});
    if (i >= 3) workload.operations.push_back({Kind::give_back, i - 3});
  }
  if (!runs_within(workload, cache, needs_of(workload, cache).smallest_cache)) std::abort();
  return 0;
}
