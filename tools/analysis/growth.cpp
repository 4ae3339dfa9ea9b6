#include "tools/analysis/growth.hpp"

#include <algorithm>
#include <array>

#include "tools/analysis/thinning.hpp"

namespace memtally {
namespace {

constexpr Time one_second = 1'000'000'000;
/// Each step of the clock is cut this fine, so that a short run has enough of them for all windows.
constexpr std::uint64_t fine = 1000;
constexpr std::size_t window_count = 20;
/// A shutdown may free in the windows after this one.
constexpr std::size_t last_window = 17;

/// A burst at the end, such as a checkpoint or an optimizer's first step, has had no time to level off.
bool began_too_late(std::span<const Stretch> stretches, RunEnd end) {
  const std::uint64_t span = end.work - stretches.front().start;
  const bool has_lasted = stretches.back().time - stretches.front().time >= 60 * one_second;
  return span == 0 || span < end.work / (has_lasted ? 20 : 3);
}

/// The clock of work stands still in a program that has loaded and now waits.
bool stopped_long_ago(const SiteTally& site, std::span<const Stretch> stretches, RunEnd end) {
  const Time last_rise = std::ranges::max(stretches, {}, &Stretch::high).time;
  const bool did_nothing_else = site.total.count >= end.work - end.work / 10;
  const Time patience =
      std::max(last_rise - stretches.front().time, did_nothing_else ? one_second / 2 : 30 * one_second);
  return end.time > last_rise && end.time - last_rise > patience;
}

/// Before the shutdown that freed it.
Amount piled_up(const SiteTally& site, std::span<const Stretch> stretches) {
  if (std::ranges::max(stretches, {}, &Stretch::high).high == site.total.bytes) return site.total;
  // Timelines have no counts, so blocks that were freed again are counted by their mean size.
  const std::uint64_t most = std::ranges::max(stretches, {}, &Stretch::low).low;
  const std::uint64_t mean =
      std::max<std::uint64_t>(site.total.bytes / std::max<std::uint64_t>(site.total.count, 1), 1);
  return {most, std::max<std::uint64_t>(most / mean, 1)};
}

}  // namespace

std::optional<Trend> trend_of(const SiteTally& site, std::span<const Stretch> stretches, RunEnd end) {
  if (stretches.empty() || stretches.front().start > end.work || began_too_late(stretches, end))
    return std::nullopt;
  const std::uint64_t first = stretches.front().start;
  std::vector<Bucket> scaled(stretches.begin(), stretches.end());
  for (Bucket& bucket : scaled) bucket.start = (bucket.start - first) * fine;
  const std::vector<Bucket> windows = resample(scaled, 0, (end.work - first) * fine, window_count);

  // The floor is what the site holds from a window on, whatever comes and goes above it.
  std::array<std::uint64_t, last_window + 1> floor{};
  for (std::size_t i = last_window + 1; i-- > 0;)
    floor.at(i) = i == last_window ? windows[i].low : std::min(windows[i].low, floor.at(i + 1));
  const auto last_windows = std::span(windows).subspan(last_window);
  const bool rises_throughout = floor[1] < floor[6] && floor[6] < floor[12] && floor[12] < floor[last_window];
  const bool keeps_pace = floor[last_window] - floor[12] >= (floor[6] - floor[1]) / 4;
  const bool rose_lately = std::ranges::max(last_windows, {}, &Bucket::low).low > floor[last_window - 1];
  if (!rises_throughout || !keeps_pace || !rose_lately || stopped_long_ago(site, stretches, end))
    return std::nullopt;

  const auto time_at = [&](std::size_t window) {
    const auto next = std::ranges::lower_bound(scaled, windows[window].start, {}, &Bucket::start);
    return stretches[static_cast<std::size_t>(std::max<std::ptrdiff_t>(next - scaled.begin(), 1) - 1)].time;
  };
  const auto rate_until = [&](std::uint64_t bytes, Time time) {
    return static_cast<double>(bytes - floor[6]) * 1e9 /
           static_cast<double>(std::max<Time>(time - time_at(6), 1));
  };
  double rate = rate_until(floor[last_window], time_at(last_window));
  // A CPU that runs ahead of the GPU does most of its work in a burst, and waits in the last windows.
  if (const Stretch top = std::ranges::max(stretches, {}, &Stretch::high); top.time > time_at(last_window))
    rate = std::min(rate, rate_until(top.high, top.time));
  const bool was_freed = site.live.bytes < floor[last_window];
  const Amount amount = was_freed ? piled_up(site, stretches) : site.live;
  return Trend{.amount = amount,
               .bytes_per_second = rate,
               .was_freed = was_freed,
               .is_estimate = was_freed && amount != site.total};
}

}  // namespace memtally
