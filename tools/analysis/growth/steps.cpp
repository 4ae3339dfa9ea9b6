#include "tools/analysis/growth/steps.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

namespace memtally {
namespace {

/// Returns whether the program went on doing what a loop did, so that only a part of its body has stopped, as
/// when a cache has filled. Another loop may well launch the same kernels, so those count only if no other
/// stack takes over.
bool goes_on_after(const Loop& loop, std::span<const RunSample> samples) {
  const Loop::Iteration& last = loop.iterations.back();
  struct Seen {
    std::size_t count = 0;
    bool is_launch = false;
  };
  std::unordered_map<std::uint32_t, Seen> later;
  for (const RunSample& sample : samples) {
    for (const Action& action : sample.actions) {
      if (action.time <= last.end || action.type == Action::Type::range) continue;
      Seen& seen = later[action.key];
      seen = {seen.count + 1, action.type == Action::Type::launch};
    }
  }
  const std::size_t often = std::max<std::size_t>(loop.iterations.size() / 10, 4);
  bool has_same_kernels = false;
  bool has_other_stacks = false;
  for (const auto& [key, seen] : later) {
    const auto& [count, is_launch] = seen;
    if (count < often) continue;
    const bool is_same = std::ranges::binary_search(loop.recurring_keys, key);
    if (is_same && !is_launch) return true;
    has_same_kernels |= is_same;
    has_other_stacks |= !is_same && !is_launch;
  }
  return has_same_kernels && !has_other_stacks;
}

bool lies_within(std::span<const std::pair<Time, Time>> spans, Time time) {
  return std::ranges::any_of(spans,
                             [&](const auto& span) { return span.first <= time && time <= span.second; });
}

}  // namespace

Steps::Steps(std::span<const RunSample> samples, Loop::Iteration last) {
  std::vector<Time> durations;
  for (; !samples.empty(); samples = samples.subspan(1)) {
    std::vector<Stretch> steps = add_loops_of(samples);
    for (std::size_t i = 1; i < steps.size(); ++i) durations.push_back(steps[i].start - steps[i - 1].start);
    if (steps.size() >= 2) fill_gap_until({steps.front().start, 0, steps.front().order}, steps);
    stretches_.insert(stretches_.end(), steps.begin(), steps.end());
    if (samples.size() == 1 && !samples.front().context.is_end_of_run && steps.size() >= 2) {
      fill_gap_until(last, steps);
    }
  }
  std::uint64_t number = 1;
  Time start = 0;
  for (Stretch& stretch : stretches_) {
    stretch.first = number;
    number += stretch.count;
    stretch.start = start = std::max(start, stretch.start);
  }
  std::ranges::sort(durations);
  if (!durations.empty()) median_duration_ = durations[durations.size() / 2];
}

/// Notes the loops of the first of these samples, and returns their steps in order.
std::vector<Steps::Stretch> Steps::add_loops_of(std::span<const RunSample> samples) {
  const RunSample& sample = samples.front();
  std::vector<Stretch> steps;
  set_ups_.insert(set_ups_.end(), sample.compilations.begin(), sample.compilations.end());
  for (const Loop& loop : find_loops(sample.actions, sample.context)) {
    const Time start = loop.iterations.front().start;
    if (!loop.has_steps) {
      set_ups_.emplace_back(start, loop.iterations.back().end);
      if (loop.loads_repeatedly) repeated_loads_.push_back(set_ups_.back());
      continue;
    }
    for (const Loop::Iteration& each : loop.iterations) steps.push_back({each.start, each.end, each.order});
    if (loop.trains) first_training_ = std::min(first_training_.value_or(start), start);
    if (goes_on_after(loop, samples)) continue;
    // A loop that is cut off by the end of its sample is known to have ended only if a later sample shows it.
    const bool is_cut_off =
        !sample.context.is_end_of_run && loop.iterations.back().end >= sample.actions.back().time;
    if (!is_cut_off || samples.size() > 1)
      ended_loops_.push_back({loop.iterations.back().start, loop.iterations.back().order});
  }
  std::ranges::sort(steps, {}, &Stretch::order);
  return steps;
}

/// Estimates the steps between the last one so far and `next`, from how many events those of `model` took.
void Steps::fill_gap_until(const Loop::Iteration& next, std::span<const Stretch> model) {
  if (stretches_.empty() || next.order <= stretches_.back().order) return;
  Stretch& last = stretches_.back();
  const double events_per_step =
      static_cast<double>(model.back().order - model.front().order) / static_cast<double>(model.size() - 1);
  const double steps = static_cast<double>(next.order - last.order) / std::max(events_per_step, 1.0);
  last.count = std::max<std::uint64_t>(
      static_cast<std::uint64_t>(std::min(std::round(steps), largest_safe_amount)), 1);
  last.end = std::max(last.end, next.start);
  is_estimate_ = true;
}

std::uint64_t Steps::number_at(Time time) const {
  const auto next = std::ranges::upper_bound(stretches_, time, {}, &Stretch::start);
  if (next == stretches_.begin()) return 0;
  const Stretch& stretch = *std::prev(next);
  if (time >= stretch.end) return stretch.first + stretch.count - 1;
  const double share =
      static_cast<double>(time - stretch.start) / static_cast<double>(stretch.end - stretch.start);
  return stretch.first + static_cast<std::uint64_t>(share * static_cast<double>(stretch.count));
}

std::vector<std::pair<Time, std::uint64_t>> Steps::starts(std::size_t most) const {
  std::vector<std::pair<Time, std::uint64_t>> found;
  const std::size_t stride = stretches_.size() / (most + 1) + 1;
  for (std::size_t i = 0; i < stretches_.size(); i += stride)
    found.emplace_back(stretches_[i].start, stretches_[i].first);
  return found;
}

bool Steps::is_in_step(Time time) const {
  const auto next = std::ranges::upper_bound(stretches_, time, {}, &Stretch::start);
  return (next != stretches_.begin() && time <= std::prev(next)->end) || lies_within(repeated_loads_, time);
}

bool Steps::is_in_set_up(Time time) const { return !is_in_step(time) && lies_within(set_ups_, time); }

}  // namespace memtally
