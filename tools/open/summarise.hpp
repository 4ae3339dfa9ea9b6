#pragma once

#include "tools/analysis/summary.hpp"
#include "tools/open/input.hpp"

namespace memtally {

/// Summarises the files of a job. A process that several of them hold counts once.
JobSummary summarise(const Inputs& inputs, const Filter& filter, Sites sites = Sites::notable);

}  // namespace memtally
