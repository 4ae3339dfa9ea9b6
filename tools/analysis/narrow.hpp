#pragma once

#include "tools/analysis/summary.hpp"

namespace memtally {

/// Replaces the figures of a whole run with those of the filter's window of time, by replaying its events. A
/// process that has no time in the window stays as it is, and gets no `window`.
void narrow_process(const Recording& recording, ProcessSummary& process, const Filter& filter, Sites sites,
                    const ProgressCallback& on_progress);

/// To be called once all processes are narrowed. Throws, with the reason, if no chosen process has any time
/// in the window, and adds a warning for each process whose ranges a recording limit may have hidden.
void check_window(std::vector<ProcessSummary>& processes, const Filter& filter);

}  // namespace memtally
