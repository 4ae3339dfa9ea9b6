// What keeps growing in a job, and what is merely still there at its end.
#pragma once

#include "tools/analysis/summary.hpp"
#include "tools/analysis/suppressions.hpp"

namespace memtally {

/// Drops the growing sites that only reflect other growth or lazy loading, and forecasts when each GPU will
/// be full.
void judge_growth(std::vector<ProcessSummary>& processes);

/// A site that grows or is live at the end. It points into the summary, which must outlive it.
struct Finding {
  const ProcessSummary* process;
  const DeviceSummary* device;  ///< Null for pinned and managed memory.
  Layer layer;
  const Stack* stack;
  Amount amount;
  const Growth* growth = nullptr;
};

/// Returns the sites that grow, the fastest first.
std::vector<Finding> growing_sites(const ProcessSummary& process);

struct Leaks {
  std::vector<Finding> growing;  ///< The fastest comes first.
  /// These do not grow, and the largest comes first. They need a summary with Sites::all.
  std::vector<Finding> live_at_end;
  std::vector<Suppression> suppressions;
};

Leaks find_leaks(const JobSummary& job, std::vector<Suppression> suppressions);

}  // namespace memtally
