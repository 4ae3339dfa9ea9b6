#include "tools/analysis/fit/fit.hpp"

#include "tools/analysis/fit/savings.hpp"
#include "tools/analysis/fit/standing.hpp"
#include "tools/analysis/footprint.hpp"

namespace memtally {
namespace {

/// Returns what the footprint holds besides allocations and the cache's idle memory: the context, code, local
/// memory and the like. Those are known at the footprint's peak and at the end, and the higher figure counts.
std::uint64_t overhead_beside(const CacheTrace& trace, const Recording& recording,
                              const ProcessSummary& process, const DeviceSummary& device) {
  std::int64_t most = 0;
  for (const std::int64_t snapshot : {snapshot_at_peak, snapshot_at_end}) {
    std::int64_t bytes = 0;
    for (const PartRecord& part :
         recording.footprint_parts(process.record.key, device.record.gpu_key, snapshot)) {
      const bool is_in_cache = part.kind == PartKind::pool_idle && part.detail == trace.stream_ordered_pool;
      if (part.kind != PartKind::allocated && !is_in_cache) __builtin_add_overflow(bytes, part.bytes, &bytes);
    }
    most = std::max(most, bytes);
  }
  return static_cast<std::uint64_t>(most);
}

/// Returns what the process would have held if the request that it died of had been granted, or 0.
std::uint64_t need_at_refusal(const DeviceSummary& device, const Fit& fit) {
  const Failure* fatal = device.fatal_failure();
  if (fatal == nullptr) return 0;
  const std::uint64_t refused = fatal->record.bytes.value_or(0);
  if (fatal->cache) return fatal->cache->in_use_bytes + refused + fit.outside_cache;
  return refused + (fatal->own_parts && fit.cache.empty() ? sum_of(*fatal->own_parts) : 0);
}

std::optional<bool> verdict_on(const Replayable& run, const Workload& workload, const Cache& cache,
                               const FitOption& option, std::uint64_t card) {
  const Fit& fit = run.fit;
  const bool is_recorded = &workload == &run.recorded.workload;
  if (is_recorded && option.setting.empty() && card >= fit.most_need.value_or(UINT64_MAX)) return true;
  if (fit.standing == Fit::Standing::rough)
    return is_recorded && card < fit.least_need ? std::optional(false) : std::nullopt;
  if (card < option.needs) return false;
  if (fit.standing == Fit::Standing::lower_bound || !run.outside_is_known) return std::nullopt;
  return runs_within(workload, cache, card - fit.outside_cache);
}

/// Returns the order by which the in-use and the allocated memory had both come within 1% of their peaks.
Order order_of_peaks(const Recording& recording, const ProcessSummary& process, const DeviceSummary& device) {
  Time time = 0;
  for (const Usage* usage : {&device.allocated, &device.innermost_layer()}) {
    const auto bucket = std::ranges::find_if(usage->timeline, [&](const Bucket& each) {
      return each.high >= usage->peak_bytes - usage->peak_bytes / 100;
    });
    if (bucket != usage->timeline.end())
      time = std::max(time, bucket->start + process.record.bucket_width(bucket->start));
  }
  return recording.order_at(process.record.key, process.record.identity.start + time);
}

}  // namespace

Replayable prepare_replay(const CacheTrace& trace, const Recording& recording, const ProcessSummary& process,
                          const DeviceSummary& device) {
  Replayable run{.fit = {.cache = trace.name,
                         .recorded_settings = trace.settings,
                         .recorded_reserve = trace.recorded_reserve},
                 .cache = trace.cache,
                 .recorded = workload_of(trace),
                 .outside_is_known = device.footprint.has_value()};
  Fit& fit = run.fit;
  if (trace.allocator != nullptr) fit.settings_variable = trace.allocator->settings_variable;
  if (trace.allocator != nullptr && trace.cache.kind == CacheKind::arena)
    fit.arena_setting = trace.allocator->limit_setting;
  fit.outside_is_estimate = !device.footprint || device.footprint->estimated;
  const std::uint64_t requested = requested_peak(run.recorded.workload);
  if (trace.cache.kind == CacheKind::none) {
    const std::uint64_t whole = std::max(
        {device.footprint ? device.footprint->peak_bytes : 0, device.allocated.peak_bytes, requested});
    fit.outside_cache = whole - requested;
  } else {
    fit.outside_cache = trace.other_allocations + overhead_beside(trace, recording, process, device);
    const auto recorded = static_cast<double>(trace.recorded_reserve);
    fit.model_error = std::abs(static_cast<double>(run.recorded.replayed_reserve) - recorded) / recorded;
  }
  fit.least_need =
      std::max(least_needed(run.recorded.workload) + fit.outside_cache, need_at_refusal(device, fit));
  judge_standing(trace, process, device, fit);
  return run;
}

std::vector<CacheOption> options_to_try(const Replayable& run) {
  std::vector<CacheOption> options{{"", run.cache}};
  if (run.fit.settings_variable.empty()) return options;
  const CacheSettings& now = run.cache.settings;
  const auto add = [&](const std::string& setting) {
    options.push_back({setting, run.cache});
    options.back().cache.settings.apply(setting);
  };
  add(now.expandable_segments ? "expandable_segments:False" : "expandable_segments:True");
  if (now.expandable_segments) return options;
  // The higher value is of use only to a job that has blocks of that size.
  constexpr std::uint64_t high_split = 512 * mebibyte;
  if (now.max_split_bytes == UINT64_MAX) {
    add("max_split_size_mb:128");
    if (std::ranges::any_of(run.recorded.workload.requests,
                            [](const Workload::Request& request) { return request.bytes >= high_split; }))
      add("max_split_size_mb:512");
  }
  if (run.fit.recorded_settings.find("roundup_power2_divisions") == std::string::npos)
    add("roundup_power2_divisions:4");
  return options;
}

std::vector<FitOption> replay_options(const Replayable& run, const Workload& workload,
                                      std::span<const CacheOption> options,
                                      std::optional<std::uint64_t> card) {
  const Fit& fit = run.fit;
  const bool is_recorded = &workload == &run.recorded.workload;
  std::vector<FitOption> results;
  for (const auto& [setting, cache] : options) {
    CacheNeeds needs = needs_of(workload, cache);
    if (is_recorded)
      needs.smallest_cache =
          std::max(needs.smallest_cache, fit.least_need - std::min(fit.least_need, fit.outside_cache));
    FitOption& option = results.emplace_back(FitOption{setting, needs.reserved_peak, needs.smallest_cache,
                                                       needs.smallest_cache + fit.outside_cache});
    if (card) option.fits = verdict_on(run, workload, cache, option, *card);
  }
  return results;
}

Fit fit_of(StackReader& stacks, const ProcessSummary& process, const DeviceSummary& device,
           std::optional<std::uint64_t> card, const ProgressCallback& on_progress) {
  const CacheTrace trace = read_cache_trace(stacks, process, device, TracedBlock::never, on_progress);
  Replayable run = prepare_replay(trace, stacks.recording(), process, device);
  run.fit.options = replay_options(run, run.recorded.workload, options_to_try(run), card);
  run.fit.savings = savings_of(trace, run, stacks);
  return std::move(run.fit);
}

std::optional<Fit> brief_fit_of(StackReader& stacks, const ProcessSummary& process,
                                const DeviceSummary& device) {
  // Some tens of steps after the peaks show whether those recur. The limit keeps a report within about a
  // second.
  constexpr Order events_after_peaks = 200'000;
  constexpr Order most_events = 1'500'000;
  if (!device.has_caching_pool() || process.record.is_attached) return std::nullopt;
  const Order last = order_of_peaks(stacks.recording(), process, device) + events_after_peaks;
  if (std::min(last, process.record.events) > most_events) return std::nullopt;

  const CacheTrace trace = read_cache_trace(stacks, process, device, last, [] {});
  Replayable run = prepare_replay(trace, stacks.recording(), process, device);
  const std::vector<CacheOption> options = options_to_try(run);
  run.fit.options =
      replay_options(run, run.recorded.workload,
                     std::span(options).first(std::min<std::size_t>(options.size(), 2)), std::nullopt);
  run.fit.savings = savings_of(trace, run, stacks);
  return std::move(run.fit);
}

}  // namespace memtally
