#include "tests/fake/torch_profiler.hpp"

namespace {
int reports = 0;
thread_local bool is_grad_enabled = true;
}  // namespace

void c10::reportMemoryUsageToProfiler(void* /*pointer*/, std::int64_t /*change*/, std::size_t /*in_use*/,
                                      std::size_t /*reserved*/, Device /*device*/) {
  ++reports;
}
void c10::reportOutOfMemoryToProfiler(std::int64_t /*bytes*/, std::size_t /*in_use*/,
                                      std::size_t /*reserved*/, Device /*device*/) {
  ++reports;
}

bool c10::GradMode::is_enabled() { return is_grad_enabled; }

std::size_t c10::CachingAllocator::AcceleratorAllocatorConfig::roundup_power2_divisions(
    std::size_t /*bytes*/) {
  return 0;
}

extern "C" void set_grad_enabled(bool enabled) { is_grad_enabled = enabled; }

/// Shows whether a hook passes the calls on.
extern "C" int profiler_reports() { return reports; }
