// Finds the memory that a process cannot get rid of, because another one has it mapped through IPC.
#pragma once

#include "tools/analysis/summary.hpp"

namespace memtally {

/// Fills in DeviceSummary::shared, from the ProcessSummary::shared_blocks of all processes.
void find_shared_memory(std::vector<ProcessSummary>& processes);

}  // namespace memtally
