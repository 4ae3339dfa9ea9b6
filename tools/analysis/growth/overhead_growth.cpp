#include "tools/analysis/growth/overhead_growth.hpp"

#include <algorithm>

#include "tools/analysis/footprint.hpp"

namespace memtally {
namespace {

/// The driver's own tables and lazily loaded kernels add a few MiB now and then in a healthy program.
constexpr std::uint64_t least_overhead_bytes = std::uint64_t{64} << 20U;
/// A program with fewer pools or contexts has a fixed set of them.
constexpr std::uint64_t min_pools = 6;

/// The footprint's timeline counts no work. So steps stand in for it or, if there are none, time does.
std::uint64_t progress_at(const GrowthSearch& search, Time time) {
  return search.steps().count() >= min_steps
             ? search.steps().number_at(time)
             : time - std::min(time, search.summary.process.identity.recording_start);
}

std::vector<WorkBucket> overhead_of(const GrowthSearch& search, const DeviceSummary& device) {
  std::vector<WorkBucket> timeline;
  auto allocated = device.allocated.timeline.begin();
  std::uint64_t held = 0;
  for (const Bucket& bucket : device.footprint->timeline) {
    for (; allocated != device.allocated.timeline.end() && allocated->start <= bucket.start; ++allocated)
      held = allocated->last;
    const std::uint64_t before = timeline.empty() ? 0 : timeline.back().last;
    const std::uint64_t level = bucket.last - std::min(bucket.last, held);
    const Time time = search.summary.process.identity.start + bucket.start;
    timeline.push_back({{progress_at(search, time), std::min(before, level), level, level}, time});
  }
  return timeline;
}

/// Returns the parts of one sort, such as all streams or all idle pools, that together are the largest.
PartList largest_sort_in(const PartList& parts) {
  std::map<std::pair<PartKind, bool>, PartList> sorts;
  for (const PartSummary& part : parts) {
    if (part.kind != PartKind::allocated && part.bytes > 0)
      sorts[{part.kind, part.name == stream_part}].push_back(part);
  }
  // These are taken once, so only a large number of them can be growth.
  std::erase_if(sorts, [](const auto& sort) {
    const PartKind kind = sort.first.first;
    return (kind == PartKind::context && !sort.first.second && sort.second.size() < min_pools) ||
           kind == PartKind::local_memory || kind == PartKind::device_heap || kind == PartKind::before_attach;
  });
  if (sorts.empty()) return {};
  return std::ranges::max_element(sorts, {}, [](const auto& sort) { return sum_of(sort.second); })->second;
}

}  // namespace

std::optional<Growth> growth_of_overhead(const GrowthSearch& search, const DeviceSummary& device,
                                         std::span<const Growth> found) {
  // Within a window, the two timelines have different buckets.
  if (!device.footprint || search.summary.replay) return std::nullopt;
  const std::vector<WorkBucket> timeline = overhead_of(search, device);
  // The calls that take such memory may be all that the program does, so without steps it is judged to its
  // very end.
  const bool has_end = search.steps().count() >= min_steps || !search.ends_with_run;
  const Time time = has_end ? search.ends.front().time : search.summary.process.end;
  const RunEnd end{progress_at(search, time), time};
  Climb climb = floor_of(timeline, end);
  std::erase_if(climb.rises, [](const Climb::Rise& rise) { return rise.work == 0; });
  const auto trend = trend_of(climb, end, search.steps());
  const PartList parts = largest_sort_in(device.footprint->parts);
  if (!trend || trend->bytes < least_overhead_bytes || 2 * sum_of(parts) < trend->bytes) return std::nullopt;

  Growth growth = search.growth_from(*trend, {Layer::footprint, device.record.id}, GrowthKind::objects);
  growth.site.amount.bytes = std::min(sum_of(parts), climb.bytes());
  growth.is_estimate = true;
  const PartSummary& part = parts.front();
  const auto is_found_in = [&](Layer layer) { return std::ranges::count(found, layer, &Growth::layer) != 0; };
  if (part.name == stream_part && !is_found_in(Layer::streams) && !is_found_in(Layer::allocated)) {
    growth.holder = "stream";
  } else if (part.kind == PartKind::context && part.name != stream_part) {
    growth.holder = "context";
    growth.holder_count = parts.size();
    growth.site.stack = parts.back().stack;
  } else if (part.kind == PartKind::pool_idle && parts.size() >= min_pools) {
    growth.holder = "memory pool";
    growth.holder_count = parts.size();
  } else if (part.kind == PartKind::unexplained ||
             (part.kind == PartKind::pool_idle && !is_found_in(Layer::allocated))) {
    growth.kind = part.kind == PartKind::unexplained ? GrowthKind::unexplained : GrowthKind::pinned_segments;
  } else {
    // The rest is code that is loaded lazily, or belongs to blocks and objects that have been judged by their
    // own lines.
    return std::nullopt;
  }
  growth.site.amount.count = growth.holder_count;
  growth.members = {{growth.site.stack, growth.site.amount, 1}};
  return growth;
}

}  // namespace memtally
