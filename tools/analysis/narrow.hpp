#pragma once

#include "tools/analysis/summary.hpp"

namespace memtally {

/// Replaces the figures of whole runs with those of the filter's time, and drops processes that have none in
/// it.
void narrow(std::vector<ProcessSummary>& processes, const Filter& filter, Sites sites);

}  // namespace memtally
