// What PyTorch's allocator imports from libc10.so.
#pragma once

#include <cstddef>
#include <cstdint>

namespace c10 {

struct Device {
  std::int8_t type = 1;
  std::int8_t index = 0;
};

// NOLINTBEGIN(readability-identifier-naming): PyTorch's names.
void reportMemoryUsageToProfiler(void* pointer, std::int64_t change, std::size_t in_use, std::size_t reserved,
                                 Device device);
void reportOutOfMemoryToProfiler(std::int64_t bytes, std::size_t in_use, std::size_t reserved, Device device);

struct GradMode {
  static bool is_enabled();
};

namespace CachingAllocator {
struct AcceleratorAllocatorConfig {
  static std::size_t roundup_power2_divisions(std::size_t bytes);
};
}  // namespace CachingAllocator
// NOLINTEND(readability-identifier-naming)

}  // namespace c10
