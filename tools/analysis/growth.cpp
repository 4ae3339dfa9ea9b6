#include "tools/analysis/growth.hpp"

#include <algorithm>
#include <array>

#include "tools/analysis/thinning.hpp"

namespace memtally {
namespace {

constexpr Time one_second = 1'000'000'000;

/// The work from a site's first block to the end of the run is cut into this many windows.
constexpr std::size_t window_count = 20;
/// Each unit of work is first cut into this many parts, so that even a short run has some for every window.
constexpr std::uint64_t parts_per_work_unit = 1000;

// A site must rise in each of three spans of about equal length, which lie between these four windows. Window
// 0 is left out because it holds the start-up, and the last two because the program's shutdown may free in
// them.
constexpr std::size_t first_window = 1;
constexpr std::size_t early_window = 6;
constexpr std::size_t late_window = 12;
constexpr std::size_t last_window = 17;

/// A site that rises this many times less in the last span than in the first is levelling off, as a cache
/// does.
constexpr std::uint64_t max_slowdown = 4;

/// For each window, the least that the site holds from there on. Blocks that come and go do not move it.
using Floors = std::array<std::uint64_t, last_window + 1>;

/// A burst at the end, such as a checkpoint or an optimizer's first step, has had no time to level off. So a
/// site must have been active for a third of the run's work, or for a twentieth if it lasted too long to be a
/// burst.
bool began_too_late(std::span<const WorkBucket> timeline, RunEnd end) {
  constexpr Time longest_burst = 60 * one_second;
  constexpr std::uint64_t a_third = 3;
  constexpr std::uint64_t a_twentieth = 20;
  const std::uint64_t span = end.work - timeline.front().start;
  const bool has_lasted = timeline.back().time - timeline.front().time >= longest_burst;
  return span == 0 || span < end.work / (has_lasted ? a_twentieth : a_third);
}

/// A program that has loaded its data and now waits does no more work, so its loading would look like growth
/// up to the end. It is told by a pause that is longer than the rise before it.
bool stopped_long_ago(const SiteTally& site, std::span<const WorkBucket> timeline, RunEnd end) {
  // Where one site did nine tenths of all work, the program only loaded, and a short pause is proof enough.
  // One that also computed may be pausing for a checkpoint or an evaluation.
  constexpr Time min_pause_after_loading = one_second / 2;
  constexpr Time min_pause_after_computing = 30 * one_second;
  const bool only_loaded = site.total.count >= end.work - end.work / 10;
  const Time last_rise = std::ranges::max(timeline, {}, &WorkBucket::high).time;
  const Time min_pause = std::max(last_rise - timeline.front().time,
                                  only_loaded ? min_pause_after_loading : min_pause_after_computing);
  return end.time > last_rise && end.time - last_rise > min_pause;
}

/// Returns what the site held just before the program's shutdown freed its blocks.
Amount held_before_shutdown(const SiteTally& site, std::span<const WorkBucket> timeline) {
  if (std::ranges::max(timeline, {}, &WorkBucket::high).high == site.total.bytes) return site.total;
  // Timelines hold no counts, so the number of blocks is estimated from their mean size.
  const std::uint64_t bytes = std::ranges::max(timeline, {}, &WorkBucket::low).low;
  const std::uint64_t mean =
      std::max<std::uint64_t>(site.total.bytes / std::max<std::uint64_t>(site.total.count, 1), 1);
  return {bytes, std::max<std::uint64_t>(bytes / mean, 1)};
}

Floors floors_of(std::span<const Bucket> windows) {
  Floors floors{};
  floors[last_window] = windows[last_window].low;
  for (std::size_t i = last_window; i-- > 0;) floors.at(i) = std::min(windows[i].low, floors.at(i + 1));
  return floors;
}

bool keeps_rising(const Floors& floors, std::span<const Bucket> windows) {
  const std::uint64_t early_rise = floors[early_window] - floors[first_window];
  const std::uint64_t middle_rise = floors[late_window] - floors[early_window];
  const std::uint64_t late_rise = floors[last_window] - floors[late_window];
  const bool rises_throughout = early_rise != 0 && middle_rise != 0 && late_rise != 0;
  const bool keeps_pace = late_rise >= early_rise / max_slowdown;
  const bool rose_lately =
      std::ranges::max(windows.subspan(last_window), {}, &Bucket::low).low > floors[last_window - 1];
  return rises_throughout && keeps_pace && rose_lately;
}

}  // namespace

std::optional<Trend> trend_of(const SiteTally& site, std::span<const WorkBucket> timeline, RunEnd end) {
  if (timeline.empty() || timeline.front().start > end.work || began_too_late(timeline, end))
    return std::nullopt;

  const std::uint64_t first = timeline.front().start;
  std::vector<Bucket> scaled(timeline.begin(), timeline.end());
  for (Bucket& bucket : scaled) bucket.start = (bucket.start - first) * parts_per_work_unit;
  const std::vector<Bucket> windows =
      resample(scaled, 0, (end.work - first) * parts_per_work_unit, window_count);
  const Floors floors = floors_of(windows);
  if (!keeps_rising(floors, windows) || stopped_long_ago(site, timeline, end)) return std::nullopt;

  // The rate is per second, and is measured from the early window on, when the program has warmed up.
  const auto time_at = [&](std::size_t window) {
    const auto next = std::ranges::lower_bound(scaled, windows[window].start, {}, &Bucket::start);
    return timeline[static_cast<std::size_t>(std::max<std::ptrdiff_t>(next - scaled.begin(), 1) - 1)].time;
  };
  const auto rate_until = [&](std::uint64_t bytes, Time time) {
    return static_cast<double>(bytes - floors[early_window]) * static_cast<double>(one_second) /
           static_cast<double>(std::max<Time>(time - time_at(early_window), 1));
  };
  double rate = rate_until(floors[last_window], time_at(last_window));
  // A CPU that runs ahead of the GPU does most of its work in a burst, and waits in the last windows.
  if (const WorkBucket top = std::ranges::max(timeline, {}, &WorkBucket::high);
      top.time > time_at(last_window))
    rate = std::min(rate, rate_until(top.high, top.time));

  const bool was_freed = site.live.bytes < floors[last_window];
  const Amount amount = was_freed ? held_before_shutdown(site, timeline) : site.live;
  return Trend{.amount = amount,
               .bytes_per_second = rate,
               .was_freed = was_freed,
               .is_estimate = was_freed && amount != site.total};
}

}  // namespace memtally
