// The walk that the exports with one row for each block share.
#pragma once

#include "schema/query/history.hpp"
#include "tools/analysis/summary.hpp"

namespace memtally {

/// Visits the blocks of one layer or of all that lie on the chosen GPUs, and were live in the chosen time.
void for_each_exported_block(const Recording& recording, const ProcessSummary& process,
                             std::optional<Layer> layer, const std::function<void(const Activity&)>& visit);

}  // namespace memtally
