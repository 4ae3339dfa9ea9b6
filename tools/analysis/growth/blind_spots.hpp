#pragma once

#include "tools/analysis/summary.hpp"

namespace memtally {

/// Returns whether an allocator keeps a cache on a GPU, and none of the blocks within it was recorded.
bool has_unseen_blocks(const DeviceSummary& device, const AllocatorTraits& allocator);

/// Returns a sentence, without its full stop, for each reason why a process may grow without a finding.
/// `work` counts its blocks and launches.
std::vector<std::string> blind_spots_of(const ProcessSummary& process, std::uint64_t work);

}  // namespace memtally
