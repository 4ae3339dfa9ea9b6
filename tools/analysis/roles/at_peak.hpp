#pragma once

#include "tools/analysis/summary.hpp"

namespace memtally {

/// Returns whether a GPU's in-use layer comes from a framework that has models, and has the stacks to tell
/// roles by.
bool may_have_roles(const ProcessSummary& process, const DeviceSummary& device);

/// Splits the in-use peak of the run, or of the window. Returns nothing if the program has no model. This
/// reads a bounded stretch of the run around the peak, and scans the blocks before it for those that were
/// still live.
std::optional<RolesAtPeak> roles_at_peak(StackReader& stacks, const ProcessSummary& process,
                                         const DeviceSummary& device);

}  // namespace memtally
