#include "tools/analysis/growth/growth_search.hpp"

#include <algorithm>

namespace memtally {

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
