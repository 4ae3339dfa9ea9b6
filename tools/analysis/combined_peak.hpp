#pragma once

#include <functional>
#include <vector>

#include "tools/analysis/summary.hpp"

namespace memtally {

using BlockVisitor = std::function<void(const BlockRecord&)>;
/// Visits the allocated blocks of all processes in a file.
using BlockReader = std::function<void(const RecordingSource&, const BlockVisitor&)>;

/// Returns each GPU's peak over all processes together. What a process still holds at its end goes back to
/// the GPU then. `read_blocks` is called only for the files of processes that shared a GPU.
std::vector<GpuSummary> combine_by_gpu(const std::vector<ProcessSummary>& processes,
                                       const BlockReader& read_blocks);

}  // namespace memtally
