// Finds the changes that would save most memory, by replaying the run as it would be with each.
#pragma once

#include "tools/analysis/fit/fit.hpp"

namespace memtally {

/// Returns at most three changes, the largest first.
std::vector<Saving> savings_of(const CacheTrace& trace, const Replayable& run, StackReader& stacks);

}  // namespace memtally
