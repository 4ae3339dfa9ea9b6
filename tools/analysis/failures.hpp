// Judges refusals: why each happened, and what came of it.
#pragma once

#include "tools/analysis/summary.hpp"

namespace memtally {

/// Gives each of a process's refusals to its GPU.
void add_failures(StackReader& stacks, ProcessSummary& process);
}  // namespace memtally
