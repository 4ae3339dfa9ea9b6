#pragma once

#include "tools/analysis/summary.hpp"

namespace memtally {

/// Returns a sentence, without its full stop, for each reason why a process may grow without a finding.
/// `work` counts its blocks and launches.
std::vector<std::string> blind_spots_of(const ProcessSummary& process, std::uint64_t work);

}  // namespace memtally
