// The single blocks of a run, or of its most telling stretches. Times count from the start of the process.
#pragma once

#include "tools/analysis/segments.hpp"

namespace memtally {

struct DescribedBlock {
  Activity block;
  std::optional<Role> role{};
  TextId module = 0;  ///< This is the module whose weights it holds, or else the one that was running.
  std::optional<CacheSegment> segment{};
};

/// Every block that was live at any time from `from` to `to`, in the order in which they were taken.
struct BlockStretch {
  Time from = 0;
  Time to = 0;
  std::map<AccountKey, std::vector<DescribedBlock>> blocks{};
};

/// Returns one stretch for the whole run or window, as far as it has rows, if that takes at most
/// `max_blocks`. Otherwise returns stretches around the peak, around the last refusal, and spread over the
/// run, with that many blocks in all.
std::vector<BlockStretch> read_block_stretches(StackReader& stacks, const ProcessSummary& process,
                                               std::size_t max_blocks, const ProgressCallback& on_progress);

}  // namespace memtally
