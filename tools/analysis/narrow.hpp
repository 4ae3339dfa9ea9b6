#pragma once

#include "tools/analysis/summary.hpp"

namespace memtally {

/// Replaces the figures of whole runs with those of the filter's time. A process that has none in it
/// stays as it is, with no window. Those that have no bearing on the chosen ones are dropped.
void narrow(std::vector<ProcessSummary>& processes, const Filter& filter, Sites sites);

}  // namespace memtally
