// Names the parts of a footprint.
#pragma once

#include <functional>

#include "tools/analysis/summary.hpp"

namespace memtally {

inline constexpr const char* stack_limit_call = "cudaDeviceSetLimit";
inline constexpr const char* context_itself = "context";
inline constexpr const char* stream_part = "streams";
inline constexpr const char* graph_pool = "the pool of graphs";

/// Returns the parts in one snapshot of the footprint, with their names, largest first.
PartList parts_at(StackReader& stacks, std::int64_t process_key, const DeviceRecord& device,
                  std::int64_t snapshot);
std::uint64_t sum_of(const PartList& parts, const std::function<bool(const PartSummary&)>& is_wanted = {});

}  // namespace memtally
