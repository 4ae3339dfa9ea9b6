#pragma once

#include "tools/analysis/summary.hpp"

namespace memtally {

/// Replaces the figures of whole runs with those of the filter's time. It drops the processes that have none
/// in it, and those that have no bearing on the chosen ones.
void narrow(std::vector<ProcessSummary>& processes, const Filter& filter, Sites sites);

}  // namespace memtally
