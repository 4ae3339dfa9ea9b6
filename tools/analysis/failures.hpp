// Judges refusals: why each happened, and what came of it.
#pragma once

#include "tools/analysis/summary.hpp"

namespace memtally {

bool is_out_of_memory(const FailureRecord& failure);

/// Decides why a request was refused. `device` is null if the request concerned no GPU.
Cause cause_of(const Failure& failure, const DeviceSummary* device);

/// Reads and judges a process's refusals, and adds each to the summary of its GPU.
void add_failures(StackReader& stacks, ProcessSummary& process);
}  // namespace memtally
