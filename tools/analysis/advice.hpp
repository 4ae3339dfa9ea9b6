#pragma once

#include "tools/analysis/summary.hpp"

namespace memtally {

/// Adds advice to each GPU and each refusal. For a refusal, only what would have freed enough is suggested.
/// identify_holders() must have run before.
void add_advice(std::vector<ProcessSummary>& processes);

}  // namespace memtally
