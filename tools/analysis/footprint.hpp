// Names the parts of a footprint.
#pragma once

#include <functional>

#include "tools/analysis/summary.hpp"

namespace memtally {

inline constexpr const char* pytorch_allocator = "PyTorch's allocator";
inline constexpr const char* cupy_library = "CuPy";
inline constexpr const char* xla_arena = "XLA's arena";
inline constexpr const char* stack_limit_call = "cudaDeviceSetLimit";
inline constexpr const char* context_itself = "context";
inline constexpr const char* graph_pool = "the pool of graphs";

/// Who owns the allocations that a module makes: a library that is known by name, or else the module's file.
std::string owner_of(const std::string& module_path);
inline std::string owner_of(const Stack& stack) {
  return owner_of(stack.empty() ? "" : stack.front()->module);
}

/// The parts at a moment of FootprintPart.
PartList parts_at(StackReader& stacks, std::int64_t process_key, const DeviceRecord& device,
                  std::int64_t moment);
std::uint64_t sum_of(const PartList& parts, const std::function<bool(const PartSummary&)>& is_wanted = {});

}  // namespace memtally
