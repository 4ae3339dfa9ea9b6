#pragma once

#include "tools/analysis/summary.hpp"

namespace memtally {

/// What each role held at the fullest instant between `from` and the next sample.
struct RoleSample {
  Time from = 0;
  BytesByRole bytes{};
};

/// Splits the in-use timeline of the run, or of the window, into at most about `count` samples. It ends where
/// the rows do, with a sample in which every role is 0. Returns nothing if the program has no model. This
/// reads the run twice.
std::vector<RoleSample> roles_over_time(const Recording& recording, const ProcessSummary& process,
                                        const DeviceSummary& device, std::size_t count,
                                        const ProgressCallback& on_progress);

}  // namespace memtally
