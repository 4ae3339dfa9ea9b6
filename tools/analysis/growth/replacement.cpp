#include "tools/analysis/growth/replacement.hpp"

#include <algorithm>
#include <numeric>

#include "tools/analysis/growth/trend.hpp"

namespace memtally {
namespace {

/// Returns by how much a timeline rose in the second half of a span. In the first, the blocks of the step
/// that was under way at the attach are freed, which every program does.
double late_rise(const std::vector<Bucket>& timeline, Time since, Time until) {
  const auto level_at = [&](Time time) {
    const auto next = std::ranges::upper_bound(timeline, time, {}, &Bucket::start);
    return static_cast<double>(next != timeline.begin() ? std::prev(next)->last : 0);
  };
  return level_at(until) - level_at(std::midpoint(since, until));
}

double late_bytes(const Growth& growth) { return static_cast<double>(growth.site.amount.bytes) / 2; }

/// Returns whether the footprint rose by more than all other growth in the layer can account for.
bool shows_in_footprint(const ProcessSummary& process, const Growth& growth, Time until,
                        std::span<const Growth> all) {
  // The footprint moves in pages, and with the blocks that each step takes and returns.
  constexpr double noise_bytes = 16 << 20U;
  const DeviceSummary* device = process.device(growth.device);
  if (device == nullptr || !device->footprint ||
      (growth.layer != Layer::allocated && growth.layer != Layer::in_use))
    return false;
  double others = 0;
  for (const Growth& other : all)
    others += &other != &growth && other.layer == growth.layer && other.device == growth.device
                  ? late_bytes(other)
                  : 0;
  return late_rise(device->footprint->timeline, growth.since, until) - others >=
         std::max({late_bytes(growth) / 2, others / 4, noise_bytes});
}

}  // namespace

bool still_replaces_blocks(const ProcessSummary& process) {
  const Time attach = process.since_start(process.record.identity.recording_start);
  // The shortest trend has half its steps in that time, and drop_replacements() allows for a factor of two.
  return late_rise(process.earlier_frees, attach, process.since_start(process.last_work)) >= min_steps / 4.0;
}

void drop_replacements(const ProcessSummary& process, Time until, std::vector<Growth>& growing) {
  if (process.earlier_frees.empty()) return;
  std::vector<Growth> kept;
  for (const Growth& growth : growing) {
    const double gained = static_cast<double>(growth.site.amount.count) / 2;
    if (growth.layer == Layer::footprint ||
        gained >= 2 * late_rise(process.earlier_frees, growth.since, until) ||
        shows_in_footprint(process, growth, until, growing))
      kept.push_back(growth);
  }
  growing = std::move(kept);
}

}  // namespace memtally
