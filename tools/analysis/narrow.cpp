#include "tools/analysis/narrow.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "schema/query/window.hpp"
#include "tools/analysis/choice.hpp"
#include "tools/analysis/footprint.hpp"
#include "tools/analysis/growth/blind_spots.hpp"
#include "tools/analysis/growth/find_growth.hpp"
#include "tools/analysis/leaks.hpp"
#include "tools/analysis/phases.hpp"

namespace memtally {
namespace {

/// A range's name may be given without its domain.
bool is_range_named(const std::string& name, const std::string& wanted) {
  return name == wanted || name.ends_with(":" + wanted);
}

bool has_range(const ProcessSummary& process, const std::string& wanted) {
  return std::ranges::any_of(process.devices, [&](const DeviceSummary& device) {
    return std::ranges::any_of(device.ranges,
                               [&](const RangeSummary& range) { return is_range_named(range.name, wanted); });
  });
}

/// If no range of the filter's name was found in a process, describes the recording limit that may have
/// hidden it.
std::optional<std::string> limit_that_hides_range(const ProcessSummary& process, const Filter& filter) {
  if (!filter.range || process.window || !is_chosen(process, filter)) return std::nullopt;
  const std::int64_t pid = process.record.identity.pid;
  if (has_range(process, *filter.range)) {
    const auto until = process.record.detail_until;
    if (!until || filter.to.value_or(process.duration()) < process.since_start(*until)) return std::nullopt;
    return fmt::format(
        "pid {} has ranges named '{}', but reached the size limit, past which their times are not kept. "
        "Record with a larger --max-size",
        pid, *filter.range);
  }
  if (!has_range(process, overflow_range_name)) return std::nullopt;
  return fmt::format(
      "pid {} used more range names than memtally keeps, so '{}' may be among those recorded as '{}'. "
      "Choose that range, or use --from and --to",
      pid, *filter.range, overflow_range_name);
}

/// Shrinks the window to the ranges of a name. Returns false if none lies in it.
bool fit_to_ranges(const Recording& recording, const ProcessRecord& record, const std::string& wanted,
                   Window& window) {
  for (const auto& entry : recording.range_names(record.key)) {
    if (is_range_named(recording.text(entry.first), wanted)) window.ranges.insert(entry.first);
  }
  Time first = window.to;
  Time last = 0;
  recording.for_each_step(record.key, HistoryScope::ranges, [&](const HistoryStep& step) {
    const Activity& range = step.activity;
    if (window.ranges.contains(range.name) && range.start <= window.to) {
      first = std::min(first, range.start);
      last = std::max(last, range.end != 0 ? range.end : record.end);
    }
    return !window.ranges.empty();
  });
  window.from = std::max(window.from, first);
  window.to = std::min(window.to, last);
  return window.from <= window.to;
}

bool encloses(const Spans& spans, Time from, Time to) {
  const auto span = std::ranges::lower_bound(spans, to, {}, &Spans::value_type::second);
  return span != spans.end() && span->first <= from;
}

/// Cuts a stored timeline down to the window, for the layers that have no blocks to replay. The high of a
/// bucket that straddles an edge may lie outside the window, so it counts as at most `swing` above the
/// bucket's low. Returns the bucket within which the window ends, if there is one.
std::optional<Bucket> clip(const ProcessRecord& process, std::vector<Bucket>& timeline, const Spans& spans,
                           std::uint64_t swing, std::uint64_t& peak, Time& peak_time, std::uint64_t& last) {
  std::optional<Bucket> cut;
  std::vector<Bucket> kept;
  std::uint64_t highest = 0;
  Time when = 0;
  last = 0;
  for (auto bucket = timeline.begin();
       bucket != timeline.end() && !spans.empty() && bucket->start <= spans.back().second; ++bucket) {
    last = bucket->last;
    const Time next = bucket + 1 != timeline.end() ? (bucket + 1)->start - 1 : ~Time{0};
    if (!touches(spans, bucket->start, next)) continue;
    const Time end = std::min(bucket->start + process.bucket_width(bucket->start), next);
    if (end > spans.back().second) cut = *bucket;
    const Time start = std::max(bucket->start, spans.front().first);
    const std::uint64_t high =
        encloses(spans, bucket->start, end) ? bucket->high : std::min(bucket->high, bucket->low + swing);
    const std::uint64_t level = touches(spans, end, next) ? last : 0;
    kept.push_back(touches(spans, bucket->start, end)
                       ? Bucket{start, bucket->low, std::max(high, level), last}
                       : Bucket{start, last, last, last});
    if (kept.back().high > highest) std::tie(highest, when) = std::pair(kept.back().high, start);
  }
  timeline = std::move(kept);
  if (!touches(spans, peak_time, peak_time)) std::tie(peak, peak_time) = std::pair(highest, when);
  return cut;
}

/// Keeps the idle memory in step with the layers that were replayed, which know the very instant of an edge.
void narrow_idle(const ProcessRecord& process, DeviceSummary& device, const Spans& spans) {
  Usage& idle = device.idle;
  const Usage& allocated = device.allocated;
  const std::optional<Bucket> cut = clip(process, idle.timeline, spans, allocated.peak_bytes, idle.peak_bytes,
                                         idle.peak_time, idle.live_at_end.bytes);
  idle.peak_bytes = std::min(idle.peak_bytes, allocated.peak_bytes);
  if (!cut || !device.in_use) return;
  // What lies outside the cache seldom changes, so it is taken from the peak.
  std::uint64_t outside_caches = 0;
  for (const Site& site : allocated.peak_sites)
    outside_caches += device.has_caching_pool() && !device.feeds_cache(site) ? site.amount.bytes : 0;
  const std::uint64_t taken =
      std::min(device.in_use->live_at_end.bytes + outside_caches, allocated.live_at_end.bytes);
  idle.live_at_end.bytes = std::min(allocated.live_at_end.bytes - taken, cut->high);
}

void narrow_device(const ProcessRecord& process, DeviceSummary& device, const Spans& spans,
                   LaunchTally launches) {
  if (device.record.kernel_launches) device.record.kernel_launches = launches.kernels;
  if (device.record.graph_launches) device.record.graph_launches = launches.graphs;
  narrow_idle(process, device, spans);
  if (!device.footprint) return;
  FootprintSummary& footprint = *device.footprint;
  const std::uint64_t peak_of_run = footprint.peak_bytes;
  const Time time_of_peak = footprint.peak_time;
  const auto is_allocated = [](const PartSummary& part) { return part.kind == PartKind::allocated; };
  if (const auto cut = clip(process, footprint.timeline, spans, device.allocated.peak_bytes,
                            footprint.peak_bytes, footprint.peak_time, footprint.at_end_bytes)) {
    footprint.at_end_bytes = std::min(cut->high, cut->low + device.allocated.live_at_end.bytes);
    // What the bucket ends with is taken to have been there since the run's peak, if that lies in it.
    const Time end = spans.back().second;
    if (cut->start <= time_of_peak && time_of_peak <= end)
      footprint.at_end_bytes =
          end == time_of_peak ? peak_of_run : std::max(footprint.at_end_bytes, cut->last);
    footprint.peak_bytes = std::max(footprint.peak_bytes, footprint.at_end_bytes);
  }
  if (footprint.peak_bytes == peak_of_run &&
      sum_of(footprint.parts, is_allocated) <= device.allocated.peak_bytes)
    return;
  footprint.estimated = true;
  footprint.parts = {{.name = "not split: parts are kept for the peak of the whole run",
                      .bytes = static_cast<std::int64_t>(footprint.peak_bytes),
                      .estimated = true}};
}

void note_missing_rows(ProcessSummary& process, const Window& window) {
  if (!process.record.is_past_size_limit(window.to)) return;
  process.warnings.push_back(
      {"this window reaches past the size limit, so blocks that were freed after it are missing from these "
       "figures",
       true});
}

/// Returns the error for the case that no chosen process has any time in the window.
std::string why_nothing_fits(const std::vector<ProcessSummary>& processes, const Filter& filter) {
  constexpr std::size_t max_names = 8;
  Time longest = 0;
  std::set<std::string> names;
  for (const ProcessSummary& process : processes) {
    if (!is_chosen(process, filter)) continue;
    longest = std::max(longest, process.duration());
    for (const DeviceSummary& device : process.devices) {
      if (!is_chosen(device, filter)) continue;
      for (std::size_t i = 0; i < device.ranges.size() && names.size() < max_names; ++i)
        names.insert(device.ranges[i].name);
    }
  }
  for (const ProcessSummary& process : processes) {
    const Time attach = process.since_start(process.record.identity.recording_start);
    if (process.record.is_attached && filter.to && *filter.to < attach)
      return fmt::format("--to is before the attach, which came {:.3f} s after the process's start",
                         static_cast<double>(attach) / 1e9);
  }
  if (!filter.range || filter.from > longest)
    return fmt::format("--from is past the end: the run lasted {:.3f} s", static_cast<double>(longest) / 1e9);
  for (const ProcessSummary& process : processes) {
    if (const auto limit = limit_that_hides_range(process, filter)) return *limit;
  }
  return fmt::format("no range named '{}' was recorded{}. {}", *filter.range,
                     filter.from || filter.to ? " in that time" : "",
                     names.empty() ? "The recording has no NVTX ranges"
                                   : fmt::format("Some that were: {}", fmt::join(names, ", ")));
}

}  // namespace

void narrow_process(const Recording& recording, ProcessSummary& process, const Filter& filter, Sites sites,
                    const ProgressCallback& on_progress) {
  const ProcessRecord& record = process.record;
  const Time start = record.identity.start;
  Window window{.from = start + filter.from.value_or(0),
                .to = start + std::min(filter.to.value_or(process.duration()), process.duration())};
  if (record.is_attached) window.from = std::max(window.from, record.identity.recording_start);
  if (window.from > window.to || (filter.range && !fit_to_ranges(recording, record, *filter.range, window)))
    return;

  WindowReplay replay(window);

  recording.for_each_step(record.key, HistoryScope::everything, [&](const HistoryStep& step) {
    on_progress();
    return replay.apply(step);
  });
  replay.finish();

  const bool whole_run_grows = !growing_sites(process).empty();
  for (const LayerView& view : process.layers())
    *process.place_of(view.layer, view.device != nullptr ? view.device->record.id : no_device) = {};
  for (DeviceSummary& device : process.devices) device.statics = device.overhead = {};
  StackReader stacks(recording);
  const SummaryContext context{stacks, record, sites, true};
  std::vector<const Account*> accounts;
  Time last_work = window.from;
  for (const auto& [key, account] : replay.accounts.all) {
    if (Usage* usage = process.place_of(key.first, key.second)) *usage = usage_of(context, account);
    accounts.push_back(&account);
    last_work = std::max(last_work, account.totals.last_allocation);
  }
  // Other range names are dropped, since their figures would include the time between the chosen ranges.
  std::erase_if(replay.ranges.names,
                [&](const auto& name) { return filter.range && !window.ranges.contains(name.first); });
  set_ranges(recording, process, {replay.ranges.names.begin(), replay.ranges.names.end()});

  add_launches_at_peak(recording, process);

  Spans spans;
  for (const auto& [from, to] : replay.spans) spans.emplace_back(from - start, to - start);
  const auto lies_outside = [&](const Failure& failure) {
    return !touches(spans, failure.record.time, failure.record.time);
  };
  std::erase_if(process.failures, lies_outside);
  for (DeviceSummary& device : process.devices) {
    std::erase_if(device.failures, lies_outside);
    narrow_device(record, device, spans, replay.launches[device.record.id]);
  }
  process.window = {window.from - start, window.to - start, filter.range.value_or(""), spans};
  note_missing_rows(process, window);
  process.blind_spots = blind_spots_of(process, replay.accounts.work);
  if (sites != Sites::at_peak)
    place_growth(process, find_growth(context, process, accounts, {replay.accounts.work, last_work}, true));
  // What is taken between the ranges is held within them too, but is not judged.
  if (filter.range && whole_run_grows && growing_sites(process).empty())
    process.blind_spots.emplace_back("the run has growth outside these ranges. To see it, leave out --range");
}

void check_window(std::vector<ProcessSummary>& processes, const Filter& filter) {
  const auto answers = [&](const ProcessSummary& process) {
    return process.window && is_chosen(process, filter);
  };
  const auto shown = std::ranges::find_if(processes, answers);
  if (shown == processes.end()) throw Error(why_nothing_fits(processes, filter));
  for (const ProcessSummary& process : processes) {
    if (const auto limit = limit_that_hides_range(process, filter))
      shown->warnings.push_back({"a process is left out: " + *limit, true});
  }
}

}  // namespace memtally
