#pragma once

#include "tools/analysis/summary.hpp"

namespace memtally {

/// Adds advice to each GPU and each failure. For a failure, only what would have freed enough is suggested.
/// The failures' holders must be identified.
void add_advice(std::vector<ProcessSummary>& processes);

}  // namespace memtally
