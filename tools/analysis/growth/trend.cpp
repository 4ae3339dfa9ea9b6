#include "tools/analysis/growth/trend.hpp"

#include <algorithm>

namespace memtally {
namespace {

using Rise = Climb::Rise;
using Rises = std::span<const Rise>;

constexpr double nanoseconds_per_second = 1e9;
/// A level that rises this many times less in the last third than in the first is levelling off, as a cache
/// does.
constexpr std::uint64_t max_slowdown = 4;
/// A pause that is this many times longer than any other separates a warm-up from the growth that starts
/// later.
constexpr std::uint64_t pause_before_onset = 3;
/// Growth that has stopped is reported only if it went on for this many steps.
constexpr std::uint64_t min_steps_if_stopped = 16;

std::uint64_t sum_of_rises(Rises rises) {
  std::uint64_t bytes = 0;
  for (const Rise& rise : rises) bytes += rise.bytes;
  return bytes;
}

/// Returns the buckets whose changes all came by `time`.
std::span<const WorkBucket> buckets_until(std::span<const WorkBucket> timeline, Time time) {
  return {timeline.begin(),
          std::ranges::find_if(timeline, [&](const WorkBucket& each) { return each.time > time; })};
}

Rise rise_in(std::span<const WorkBucket> timeline, std::size_t index, std::uint64_t bytes) {
  const WorkBucket& bucket = timeline[index];
  return {bucket.start, index != 0 ? timeline[index - 1].time : bucket.time, bucket.time, bytes};
}

/// Rises within one step are one rise, since a step may take many blocks at once.
std::vector<Rise> by_step(Rises rises, const Steps& steps) {
  std::vector<Rise> merged;
  std::uint64_t last_step = 0;
  for (const Rise& rise : rises) {
    const std::uint64_t step = steps.number_at(rise.time);
    if (!merged.empty() && step == last_step) {
      merged.back().bytes += rise.bytes;
      merged.back().work = rise.work;
      merged.back().time = std::max(merged.back().time, rise.time);
    } else {
      merged.push_back(rise);
    }
    last_step = step;
  }
  return merged;
}

/// The longest and the second longest pause between rises, and the index of the rise after the longest.
struct Pauses {
  std::uint64_t longest = 0;
  std::uint64_t second = 0;
  std::size_t end_of_longest = 0;
};

Pauses pauses_in(Rises rises) {
  Pauses pauses;
  for (std::size_t i = 1; i < rises.size(); ++i) {
    const std::uint64_t pause = rises[i].work - rises[i - 1].work;
    pauses.second = std::max(pauses.second, std::min(pause, pauses.longest));
    if (pause <= pauses.longest) continue;
    pauses.longest = pause;
    pauses.end_of_longest = i;
  }
  return pauses;
}

Rises without_warm_up(Rises rises, std::size_t fewest_rises) {
  for (;;) {
    const Pauses pauses = pauses_in(rises);
    // Rare growth has long pauses by chance, so a warm-up must also be short beside the pause that follows
    // it.
    const bool follows_warm_up = pauses.end_of_longest != 0 &&
                                 pauses.longest > pause_before_onset * pauses.second &&
                                 rises[pauses.end_of_longest - 1].work - rises.front().work < pauses.longest;
    if (!follows_warm_up || rises.size() - pauses.end_of_longest < fewest_rises) return rises;
    rises = rises.subspan(pauses.end_of_longest);
  }
}

/// Returns the rises after the first so many sixtieths of the span, and up to another so many.
Rises part_of_span(Rises rises, std::uint64_t from, std::uint64_t to) {
  const auto after = [&](std::uint64_t sixtieths) {
    const double share = static_cast<double>(sixtieths) / 60;
    const auto span = static_cast<double>(rises.back().work - rises.front().work);
    return std::ranges::upper_bound(rises, share * span, {}, [&](const Rise& rise) {
      return static_cast<double>(rise.work - rises.front().work);
    });
  };
  return {after(from), after(to)};
}

/// The first twentieth is left out, since it may hold the start-up.
bool keeps_pace(Rises rises) {
  // One block that was in use just when the run ended shows nothing.
  if (part_of_span(rises, 30, 60).size() < 2) return false;
  const std::uint64_t span = rises.back().work - rises.front().work;
  return span != 0 && rises.back().time > rises.front().time && pauses_in(rises).longest <= span - span / 3 &&
         sum_of_rises(part_of_span(rises, 40, 60)) >= sum_of_rises(part_of_span(rises, 3, 22)) / max_slowdown;
}

/// A quiet end means nothing if it is no longer than the pauses before it, or than a tenth of the growth.
bool is_short_tail(std::uint64_t tail, std::uint64_t span, std::uint64_t longest_pause) {
  return tail <= std::max(span / 10, longest_pause + longest_pause / 2);
}

bool lasts_until_end_of_loop(Rises rises, RunEnd end, const Steps& steps) {
  std::uint64_t longest_pause = 2;
  for (std::size_t i = 1; i < rises.size(); ++i) {
    const std::uint64_t before = steps.number_at(rises[i - 1].time);
    longest_pause = std::max(longest_pause, std::max(steps.number_at(rises[i].time), before) - before);
  }
  const std::uint64_t last = steps.number_at(rises.back().time);
  const std::uint64_t span = last - std::min(last, steps.number_at(rises.front().time));
  if (span < min_steps_if_stopped || !is_short_tail(steps.number_at(end.time) - last, span, longest_pause))
    return false;
  // A loop that prepares data also keeps something in each iteration. It comes before any training, and is a
  // small part of the run.
  return steps.has_trained_by(end.time) || rises.back().work - rises.front().work >= end.work / 4;
}

/// Where no steps are known, a burst is told by its small share of the run.
bool lasts_long_enough(Rises rises, RunEnd end, const Steps& steps) {
  // Warming up may be most of a short run's work. What has stopped by the middle of the steps was a part of
  // that.
  if (steps.count() >= min_steps && 2 * steps.number_at(rises.back().time) <= steps.number_at(end.time))
    return false;
  // Not all of one pass over a model repeats, so some of it lies outside the loops that were found.
  constexpr Time longest_pass = 2'000'000'000;
  if (steps.has_set_up() && rises.back().time < rises.front().time + longest_pass) return false;
  constexpr Time longest_burst = 60'000'000'000;
  const bool has_lasted = rises.back().time >= rises.front().time + longest_burst;
  return end.work - std::min(end.work, rises.front().work) >= end.work / (has_lasted ? 20 : 3);
}

/// The rates are measured over the last two thirds, when the program has warmed up. The last rise may be a
/// part of a step.
void add_rates(Trend& trend, Rises rises, const Steps& steps, bool is_in_steps) {
  const Rises late = part_of_span(rises, 20, 60);
  const Rises measured = rises.last(std::min(std::max(late.size() + 1, min_rises), rises.size()));
  const auto rate = [](Rises part, std::uint64_t from, std::uint64_t to) {
    return static_cast<double>(sum_of_rises(part.subspan(1))) /
           static_cast<double>(std::max(to, from + 1) - from);
  };
  trend.bytes_per_second =
      nanoseconds_per_second * rate(measured, measured.front().time, measured.back().time);
  if (!is_in_steps) return;
  const Rises whole = measured.first(measured.size() - 1);
  trend.bytes_per_step = rate(whole, steps.number_at(whole.front().time), steps.number_at(whole.back().time));
}

}  // namespace

std::uint64_t Climb::bytes() const { return sum_of_rises(rises); }

void Climb::add(const Climb& other) {
  first_work = rises.empty() ? other.first_work : std::min(first_work, other.first_work);
  rises.insert(rises.end(), other.rises.begin(), other.rises.end());
  cleared_bytes += other.cleared_bytes;
  if (other.tidied_at) tidied_at = std::min(*other.tidied_at, tidied_at.value_or(*other.tidied_at));
}

void Climb::sort() { std::ranges::stable_sort(rises, {}, &Rise::work); }

Climb floor_of(std::span<const WorkBucket> whole, RunEnd end) {
  std::span<const WorkBucket> timeline = buckets_until(whole, end.time);
  if (timeline.empty()) return {};
  Climb climb{.first_work = timeline.front().start};
  const auto top = std::ranges::max_element(timeline, {}, &WorkBucket::high);
  climb.ends_cleared = end.of == RunEnd::Of::run && whole.back().last < top->high / 2;
  if (end.of == RunEnd::Of::run && timeline.back().last < top->high / 2 &&
      top->start >= end.work - end.work / 10 && top != timeline.begin()) {
    climb.tidied_at = top->start;
    timeline = {timeline.begin(), top};
  }
  std::uint64_t floor = timeline.back().last;
  // The last step's temporaries are freed after the last work. If most of the level is, that is only tidying
  // up.
  if (end.of == RunEnd::Of::run && whole.back().last >= floor / 2) floor = std::min(floor, whole.back().last);
  // Going backwards, the floor falls in each bucket whose low is below all later levels.
  for (std::size_t i = timeline.size(); i-- > 0;) {
    const std::uint64_t low = timeline[i].low;
    if (low < floor) {
      climb.rises.push_back(rise_in(timeline, i, floor - low));
      floor = low;
    } else if (low <= timeline[i].high) {
      climb.cleared_bytes = std::max(climb.cleared_bytes, low - floor);
    }
  }
  std::ranges::reverse(climb.rises);
  return climb;
}

Climb ceiling_of(std::span<const WorkBucket> timeline, RunEnd end) {
  timeline = buckets_until(timeline, end.time);
  Climb climb;
  std::uint64_t ceiling = 0;
  for (std::size_t i = 0; i < timeline.size(); ++i) {
    if (timeline[i].high > ceiling) climb.rises.push_back(rise_in(timeline, i, timeline[i].high - ceiling));
    ceiling = std::max(ceiling, timeline[i].high);
  }
  return climb;
}

std::optional<Trend> trend_of(const Climb& climb, RunEnd end, const Steps& steps, std::size_t fewest_rises) {
  if (climb.rises.size() < fewest_rises) return std::nullopt;
  std::vector<Rise> all;
  std::ranges::copy_if(climb.rises, std::back_inserter(all),
                       [&](const Rise& rise) { return !steps.is_in_set_up(rise.time); });
  if (4 * all.size() < climb.rises.size()) return std::nullopt;
  // A bucket's last change may be a free between two steps.
  const auto in_steps = std::ranges::count_if(all, [&](const Rise& rise) {
    return steps.is_in_step(rise.time) ||
           (steps.number_at(rise.time) != 0 && steps.number_at(rise.time) != steps.number_at(rise.after));
  });
  const bool is_in_steps = 2 * static_cast<std::size_t>(in_steps) >= all.size() ||
                           static_cast<std::size_t>(in_steps) >= 2 * fewest_rises;
  if (is_in_steps) all = by_step(all, steps);
  if (all.size() < fewest_rises) return std::nullopt;

  const Rises rises = without_warm_up(all, fewest_rises);
  const std::uint64_t span = rises.back().work - rises.front().work;
  if (!keeps_pace(rises)) return std::nullopt;
  // The last tooth of a sawtooth starts late, and is no higher than the ones that were cleared.
  const bool starts_late = rises.front().work > climb.first_work + span / 4;
  // If the program clears it too, it may be a good deal higher, as when the last request is the longest.
  const std::uint64_t highest_tooth = (climb.ends_cleared ? 8 : 2) * climb.cleared_bytes;
  if (starts_late && highest_tooth >= sum_of_rises(rises)) return std::nullopt;

  if (is_in_steps) {
    if (steps.number_at(rises.back().time) + 2 < steps.number_at(rises.front().time) + min_steps)
      return std::nullopt;
  } else if (end.of == RunEnd::Of::loop || !lasts_long_enough(rises, end, steps)) {
    return std::nullopt;
  }
  const std::uint64_t last_work = std::max(climb.tidied_at.value_or(end.work), rises.back().work);
  if (end.of == RunEnd::Of::loop
          ? !lasts_until_end_of_loop(rises, end, steps)
          : !is_short_tail(last_work - rises.back().work, span, pauses_in(rises).longest))
    return std::nullopt;

  Trend trend{.bytes = sum_of_rises(rises),
              .after = rises.front().after,
              .since = rises.front().time,
              .until = rises.back().time,
              .has_stopped = end.of == RunEnd::Of::loop};
  // A loop is judged up to the start of its last step, so the rise within that step was not seen.
  if (trend.has_stopped && steps.number_at(end.time) == steps.number_at(trend.until) + 1)
    trend.until = end.time;
  add_rates(trend, rises, steps, is_in_steps);
  trend.since_is_rough = rises.front().after != trend.since &&
                         steps.number_at(trend.since) > steps.number_at(trend.after) + 1 &&
                         rises.front().work > climb.first_work;
  return trend;
}

}  // namespace memtally
