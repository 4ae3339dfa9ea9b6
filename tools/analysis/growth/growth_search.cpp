#include "tools/analysis/growth/growth_search.hpp"

#include <algorithm>

namespace memtally {

void GrowthSearch::for_each_timeline(
    const Account& account, const std::function<void(StackId, std::span<const WorkBucket>)>& visit) const {
  const ProcessRecord& record = summary.process;
  if (has_own_timelines) {
    for (const auto& [stack, site] : account.sites) visit(stack, site.new_work_buckets);
  } else if (record.first_format >= 2) {
    recording().for_each_work_timeline(account, visit);
  } else {
    // Format 1 did not count work, so time stands in for it.
    for (const auto& [stack, site] : account.sites) {
      std::vector<WorkBucket> timeline;
      for (const Bucket& bucket : recording().site_timeline(account, stack))
        timeline.push_back({{bucket.start - std::min(bucket.start, record.identity.recording_start),
                             bucket.low, bucket.high, bucket.last},
                            bucket.start});
      visit(stack, timeline);
    }
  }
}

std::optional<Trend> GrowthSearch::trend_of(std::span<const Climb> climbs, std::size_t fewest_rises) const {
  for (std::size_t i = 0; i < climbs.size(); ++i) {
    if (climbs[i].rises.size() < fewest_rises) continue;
    Climb sorted = climbs[i];
    sorted.sort();
    if (auto trend = memtally::trend_of(sorted, ends[i], steps(), fewest_rises)) return trend;
  }
  return std::nullopt;
}

Growth GrowthSearch::growth_from(const Trend& trend, AccountKey account, GrowthKind kind) const {
  Growth growth{.bytes_per_second = trend.bytes_per_second,
                .kind = kind,
                .layer = account.first,
                .device = account.second,
                .since = process.since_start(trend.since),
                .until = process.since_start(trend.until),
                .bytes_per_step = trend.bytes_per_step};
  if (!trend.bytes_per_step) return growth;
  growth.since_step = std::max<std::uint64_t>(steps().number_at(trend.since), 1);
  growth.steps_are_estimated = steps().is_estimate();
  growth.since_is_rough = growth.steps_are_estimated && *growth.since_step > min_steps;
  if (trend.has_stopped) growth.until_step = steps().number_at(trend.until);
  // A timeline's later buckets span several steps.
  growth.since_is_rough |= trend.since_is_rough;
  return growth;
}

void add_climbs(std::vector<Climb>& sums, std::span<const Climb> climbs) {
  sums.resize(climbs.size());
  for (std::size_t i = 0; i < climbs.size(); ++i) {
    if (!climbs[i].rises.empty()) sums[i].add(climbs[i]);
  }
}

}  // namespace memtally
