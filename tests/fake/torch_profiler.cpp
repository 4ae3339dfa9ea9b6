#include "tests/fake/torch_profiler.hpp"

namespace {
int reports = 0;
}

void c10::reportMemoryUsageToProfiler(void* /*pointer*/, std::int64_t /*change*/, std::size_t /*in_use*/,
                                      std::size_t /*reserved*/, Device /*device*/) {
  ++reports;
}
void c10::reportOutOfMemoryToProfiler(std::int64_t /*bytes*/, std::size_t /*in_use*/,
                                      std::size_t /*reserved*/, Device /*device*/) {
  ++reports;
}

/// Shows whether a hook passes the calls on.
extern "C" int profiler_reports() { return reports; }
