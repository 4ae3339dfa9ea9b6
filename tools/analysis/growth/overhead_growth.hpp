#pragma once

#include "tools/analysis/growth/growth_search.hpp"

namespace memtally {

/// A process's overhead is its footprint on a GPU less its allocations. Returns the growth of that overhead,
/// unless the growth that was already `found` on this GPU, such as that of streams, accounts for it.
std::optional<Growth> growth_of_overhead(const GrowthSearch& search, const DeviceSummary& device,
                                         std::span<const Growth> found);

}  // namespace memtally
