// What keeps growing in a job, and what is merely still there at its end.
#pragma once

#include "tools/analysis/summary.hpp"
#include "tools/analysis/suppressions.hpp"

namespace memtally {

/// Forecasts when each GPU will be full.
void add_forecasts(std::vector<ProcessSummary>& processes);

/// A site that grows or is live at the end. It points into the summary, which must outlive it.
struct Finding {
  const ProcessSummary* process;
  const DeviceSummary* device;  ///< Null for pinned and managed memory.
  Layer layer;
  const Stack* stack;
  Amount amount;
  const Growth* growth = nullptr;
};

Finding finding_for(const ProcessSummary& process, const Growth& growth);
/// Returns the sites that grow, the fastest first.
std::vector<Finding> growing_sites(const ProcessSummary& process);

struct Leaks {
  std::vector<Finding> growing{};  ///< The fastest comes first.
  /// These do not grow, and the largest comes first. They need a summary with Sites::all.
  std::vector<Finding> live_at_end{};
  std::vector<Suppression> suppressions{};
  /// This keeps what is left of the growth that suppressions hid in part.
  std::vector<std::shared_ptr<const Growth>> reduced{};
};

/// Returns the reasons why growth could have gone unseen in a job, each once.
std::vector<std::string> blind_spots_in(const JobSummary& job);

/// With `all_live_sites`, Leaks::live_at_end also has the sites that grow.
Leaks find_leaks(const JobSummary& job, std::vector<Suppression> suppressions, bool all_live_sites = false);

}  // namespace memtally
