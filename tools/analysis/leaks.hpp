// What keeps growing in a job, and what is merely still there at its end.
#pragma once

#include "tools/analysis/summary.hpp"
#include "tools/analysis/suppressions.hpp"

namespace memtally {

/// Leaves in each list of growing sites those that are to blame, and works out when each GPU is full.
void judge_growth(std::vector<ProcessSummary>& processes);

/// It points into a summary.
struct Finding {
  const ProcessSummary* process;
  const DeviceSummary* device;  ///< Null for pinned and managed memory.
  Layer layer;
  const Stack* stack;
  Amount amount;
  const Growth* growth = nullptr;
};

/// Fastest first.
std::vector<Finding> growing_sites(const ProcessSummary& process);

struct Leaks {
  std::vector<Finding> growing;      ///< Fastest first.
  std::vector<Finding> live_at_end;  ///< Without those; largest first. Only from a summary with all sites.
  std::vector<Suppression> suppressions;
};

Leaks find_leaks(const JobSummary& job, std::vector<Suppression> suppressions);

}  // namespace memtally
