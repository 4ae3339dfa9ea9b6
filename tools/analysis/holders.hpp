// Who held the GPU at each refusal. This takes all processes of a job.
#pragma once

#include "tools/analysis/summary.hpp"

namespace memtally {

/// Tells the recorded processes among the others from the rest.
void identify_holders(std::vector<ProcessSummary>& processes);

}  // namespace memtally
