// What the searches for each kind of growth share.
#pragma once

#include <functional>

#include "tools/analysis/growth/growth.hpp"
#include "tools/analysis/growth/trend.hpp"
#include "tools/analysis/summary.hpp"

namespace memtally {

struct GrowthSearch {
  const SummaryContext& summary;
  const ProcessSummary& process;
  /// The first is the point up to which the run is judged. The others are the ends of loops before it, the
  /// latest first.
  std::vector<RunEnd> ends;
  /// Whether the program did next to nothing after the first end, so that what its sites hold now is what
  /// they held then.
  bool ends_with_run = true;
  /// Whether the sites of the accounts hold their own timelines. Otherwise those are read from the recording.
  bool has_own_timelines = summary.replay;

  [[nodiscard]] const Recording& recording() const { return summary.stacks.recording(); }
  [[nodiscard]] const Steps& steps() const { return process.steps; }

  /// Visits the timeline that each of an account's stacks has in units of work.
  void for_each_timeline(const Account& account,
                         const std::function<void(StackId, std::span<const WorkBucket>)>& visit) const;
  /// `climbs` has one entry for each of the ends. Returns the trend up to the first end at which there is
  /// one.
  [[nodiscard]] std::optional<Trend> trend_of(std::span<const Climb> climbs,
                                              std::size_t fewest_rises = min_rises) const;
  /// Returns a Growth that has the trend's times and rates, but no site.
  [[nodiscard]] Growth growth_from(const Trend& trend, AccountKey account, GrowthKind kind) const;
};

/// Adds each climb to the one for the same end.
void add_climbs(std::vector<Climb>& sums, std::span<const Climb> climbs);

}  // namespace memtally
