#pragma once

#include <vector>

#include "tools/analysis/summary.hpp"

namespace memtally {

/// Each GPU's peak over all processes. What a process still holds at its
/// end goes back to the GPU then. Only a GPU that processes shared needs the rows of blocks.
std::vector<GpuSummary> combine_by_gpu(const std::vector<ProcessSummary>& processes);

}  // namespace memtally
