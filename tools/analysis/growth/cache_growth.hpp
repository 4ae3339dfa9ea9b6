#pragma once

#include "tools/analysis/growth/growth_search.hpp"

namespace memtally {

/// Returns the growth of a GPU's caches, as far as their blocks do not account for it. `reserve` is that of
/// LayerGrowth, and `in_use` is the account of the caches' blocks.
std::optional<Growth> growth_of_cache(const GrowthSearch& search, const DeviceSummary& device,
                                      const Account& in_use, std::span<const Climb> reserve);

}  // namespace memtally
