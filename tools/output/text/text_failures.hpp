#pragma once

#include "tools/analysis/summary.hpp"
#include "tools/output/text/page.hpp"

namespace memtally {

/// Adds the sections on a process's refusals: the fatal one in full, and then the others.
void add_failures(Page& page, const ProcessSummary& process);

}  // namespace memtally
