// Works out who held the GPU at each refusal. This needs all processes of a job.
#pragma once

#include "tools/analysis/summary.hpp"

namespace memtally {

/// Names the recorded processes among each refusal's other holders, and works out how much is unaccounted
/// for.
void identify_holders(std::vector<ProcessSummary>& processes);

}  // namespace memtally
