// What a process was doing, in a whole run or in a window.
#pragma once

#include "tools/analysis/summary.hpp"

namespace memtally {

/// Replaces each GPU's figures of named ranges.
void set_ranges(const Recording& recording, ProcessSummary& process,
                const std::map<TextId, RangeName>& names);

/// Adds the launches just before and after each GPU's peak. The peaks must be final.
void add_launches_at_peak(const Recording& recording, ProcessSummary& process);

}  // namespace memtally
