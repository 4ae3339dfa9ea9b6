#pragma once

#include "tools/analysis/trace.hpp"

namespace memtally {

/// Runs trace_of() on the file that a process was summarised from, and shows its progress.
Trace read_trace(const ProcessSummary& process, const TraceLimits& limits);

}  // namespace memtally
