#pragma once

#include "tools/analysis/summary.hpp"

namespace memtally {

/// `capacity` is 0 where the GPU is unknown.
Cause cause_of(const FailureRecord& failure, std::uint64_t capacity);

/// Whether a process's last refusal is what ended it: memory was short, nothing was granted afterwards, and
/// the process did not end well.
bool was_fatal(const FailureRecord& last_failure, const ProcessRecord& process, Time last_allocation);

}  // namespace memtally
