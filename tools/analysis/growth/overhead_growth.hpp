#pragma once

#include "tools/analysis/growth/growth_context.hpp"

namespace memtally {

/// Returns the growth of what the footprint has beyond allocations, unless the growth that was `found` on
/// this GPU accounts for it.
std::optional<Growth> growth_of_overhead(const GrowthContext& context, const DeviceSummary& device,
                                         std::span<const Growth> found);

}  // namespace memtally
