// Judges refusals: why each happened, what came of it, and who held the GPU.
#pragma once

#include "tools/analysis/summary.hpp"

namespace memtally {

/// Gives each of a process's refusals to its GPU.
void add_failures(StackReader& stacks, ProcessSummary& process);
/// Tells the recorded processes among the others from the rest.
void identify_holders(std::vector<ProcessSummary>& processes);

}  // namespace memtally
