#pragma once

#include "tools/analysis/summary.hpp"

namespace memtally {

/// Returns a sentence, without its full stop, for each reason why a process may grow without a finding.
/// `work` counts its blocks and launches.
std::vector<std::string> blind_spots_of(const ProcessSummary& process, std::uint64_t work);

/// Returns how many blocks from before an attach were freed in the second half of a span. Times count from
/// the start of the process.
std::uint64_t late_earlier_frees(const ProcessSummary& process, Time since, Time until);

}  // namespace memtally
