#pragma once

#include "tools/analysis/summary.hpp"

namespace memtally {

/// Returns the size of XLA's preallocation, or 0. XLA preallocates a share of the card in one block, whereas
/// an arena that grows on demand does so in powers of two.
std::uint64_t preallocation_of(const DeviceSummary& device);

/// Adds advice to each GPU and each refusal. For a refusal, only what would have freed enough is suggested.
/// identify_holders() must have run before.
void add_advice(std::vector<ProcessSummary>& processes);

}  // namespace memtally
