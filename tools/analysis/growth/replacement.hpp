// After an attach, a queue of steady length seems to grow, until all its blocks from before the attach have
// been replaced. The sizes and sites of those are not known, but their frees are counted.
#pragma once

#include "tools/analysis/summary.hpp"

namespace memtally {

/// Returns whether enough earlier blocks were freed late in the recording for that to look like a trend.
bool still_replaces_blocks(const ProcessSummary& process);

/// Removes the growth that may be only such a replacement. `until` counts from the start of the process.
void drop_replacements(const ProcessSummary& process, Time until, std::vector<Growth>& growing);

}  // namespace memtally
