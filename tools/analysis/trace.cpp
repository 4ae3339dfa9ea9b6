#include "tools/analysis/trace.hpp"

#include <algorithm>
#include <unordered_map>

#include "schema/query/history.hpp"
#include "tools/analysis/thinning.hpp"

namespace memtally {
namespace {

/// A bucket does not say when its high occurred, so the high is drawn over its whole width.
void add_buckets(Thinner& thinner, const ProcessRecord& process, const std::vector<Bucket>& timeline,
                 Time from, Time to) {
  for (auto bucket = timeline.begin(); bucket != timeline.end(); ++bucket) {
    const Time next = bucket + 1 != timeline.end() ? (bucket + 1)->start - 1 : to;
    const Time end = std::min(bucket->start + process.bucket_width(bucket->start), next);
    if (end < from) continue;
    thinner.add({std::max(bucket->start, from), bucket->high});
    thinner.add({end, bucket->last});
  }
}

/// Replays one layer's rows through an account.
class TrackBuilder {
 public:
  TrackBuilder(const LayerView& view, const TraceLimits& limits, Time from, Time to)
      : track_{view.layer, view.device},
        usage_(view.usage),
        from_(from),
        to_(to),
        max_snapshots_(limits.snapshots),
        thinner_(limits.points, 2 * view.usage.total.count + 1, to - from),
        columns_(limits.snapshots / 2, 2 * view.usage.total.count + 1, to - from) {
    for (std::size_t i = 0; i < usage_.sites.size(); ++i) {
      for (const StackId stack : usage_.sites[i].stacks) site_of_[stack] = i;
    }
  }

  void apply(const Activity& block, bool ends, Time time) {
    if (time >= from_ && !has_begun_ && account_.totals.live.bytes != 0) note(from_, begin_step(from_));
    const bool is_new_column = time >= from_ && begin_step(time);
    const Amount amount{block.bytes, 1};
    if (ends) {
      account_.carry(block.stack, {}, amount);
    } else {
      account_.carry(block.stack, amount, {});
    }
    if (time >= from_) note(time, is_new_column);
  }

  Track finish(const Recording& recording, const ProcessSummary& process) {
    if (!has_begun_ && account_.totals.live.bytes != 0) note(from_, begin_step(from_));
    close_snapshot(to_);
    if (const auto until = process.record.detail_until) {
      const Time from = std::max(process.since_start(*until), from_);
      if (from < to_) add_buckets(thinner_, process.record, usage_.timeline, from, to_);
      if (from < to_ && max_snapshots_ != 0) add_coarse_snapshots(recording, process, from);
    }
    track_.points = thinner_.finish();
    return std::move(track_);
  }

 private:
  bool begin_step(Time time) {
    const bool begins = max_snapshots_ != 0 && columns_.begins_at(std::max(time, last_step_));
    if (begins) close_snapshot(time);
    return begins;
  }

  void note(Time time, bool is_new_column) {
    has_begun_ = true;
    last_step_ = std::max(time, last_step_);
    thinner_.add({time, account_.totals.live.bytes});
    if (is_new_column) column_start_ = last_step_;
    if (is_new_column || account_.totals.live.bytes > account_.totals.peak_bytes)
      account_.reset_peak(last_step_);
  }

  void close_snapshot(Time next) {
    if (!has_begun_ || max_snapshots_ == 0) return;
    add_snapshot(column_start_);
    // A long pause after the column's last step gets a snapshot of its own.
    if (next < last_step_ + columns_.width() || account_.totals.live.bytes == account_.totals.peak_bytes)
      return;
    account_.reset_peak(last_step_);
    add_snapshot(last_step_);
  }

  void add_snapshot(Time from) {
    SiteSnapshot snapshot{from,
                          {account_.totals.peak_time, account_.totals.peak_bytes},
                          true,
                          std::vector<std::uint64_t>(usage_.sites.size())};
    for (const auto& [stack, site] : account_.sites) {
      if (const auto index = site_of_.find(stack); index != site_of_.end())
        snapshot.sites[index->second] += account_.held_at_peak(site).bytes;
    }
    track_.snapshots.push_back(std::move(snapshot));
  }

  void add_coarse_snapshots(const Recording& recording, const ProcessSummary& process, Time from) {
    const std::vector<Account> accounts = recording.accounts(process.record.key);
    const auto stored = std::ranges::find_if(accounts, [&](const Account& account) {
      return account.layer == track_.layer &&
             (track_.device == nullptr || account.device == track_.device->record.id);
    });
    if (stored == accounts.end()) return;
    const Time start = process.record.identity.start;
    // These are only approximate, so they get a quarter as many snapshots as the exact part may have.
    std::vector<SiteSnapshot> snapshots(
        max_snapshots_ / 4 + 1,
        {.is_exact = false, .sites = std::vector<std::uint64_t>(usage_.sites.size())});
    for (const auto& [stack, index] : site_of_) {
      auto snapshot = snapshots.begin();
      for (const Bucket& window :
           resample(recording.site_timeline(*stored, stack), start + from, start + to_, snapshots.size())) {
        snapshot->from = snapshot->fullest.time = window.start - start;
        snapshot->fullest.bytes += window.last;
        (snapshot++)->sites[index] += window.last;
      }
    }
    std::ranges::move(snapshots, std::back_inserter(track_.snapshots));
  }

  Track track_;
  const Usage& usage_;
  Time from_;
  Time to_;
  std::size_t max_snapshots_;
  Thinner thinner_;
  Columns columns_;
  Account account_;
  std::unordered_map<StackId, std::size_t> site_of_;
  bool has_begun_ = false;
  Time column_start_ = 0;
  Time last_step_ = 0;
};

/// Keeps the longest ranges, up to a limit.
class RangeKeeper {
 public:
  explicit RangeKeeper(std::size_t most) : most_(most) {}

  void add(const Activity& range) {
    ranges_.push_back(range);
    if (ranges_.size() > 2 * most_) prune();
  }

  std::vector<RangeSpan> finish(const Recording& recording, const ProcessSummary& process) {
    prune();
    std::ranges::sort(ranges_, {}, &Activity::order);
    std::vector<RangeSpan> spans;
    spans.reserve(ranges_.size());
    for (const Activity& range : ranges_)
      spans.push_back({recording.text(range.name), process.since_start(range.start),
                       process.since_start(range.end), range.thread});
    return spans;
  }

 private:
  void prune() {
    std::ranges::stable_sort(ranges_, std::greater(),
                             [](const Activity& range) { return range.end - range.start; });
    ranges_.resize(std::min(ranges_.size(), most_));
  }

  std::size_t most_;
  std::vector<Activity> ranges_;
};

}  // namespace

Trace trace_of(const Recording& recording, const ProcessSummary& process, const TraceLimits& limits,
               const ProgressCallback& on_progress) {
  const ProcessRecord& record = process.record;
  const Time from = process.window       ? process.window->from
                    : record.is_attached ? process.since_start(record.identity.recording_start)
                                         : 0;
  const Time to = std::max(process.end(), from);
  Trace trace;
  const auto add_stored = [&](Layer layer, const DeviceSummary& device, const std::vector<Bucket>& timeline) {
    Thinner thinner(limits.points, 2 * timeline.size(), to - from);
    add_buckets(thinner, record, timeline, from, to);
    if (!timeline.empty()) trace.tracks.push_back({layer, &device, thinner.finish()});
  };
  for (const DeviceSummary& device : process.devices) {
    if (device.footprint) add_stored(Layer::footprint, device, device.footprint->timeline);
    add_stored(Layer::idle, device, device.idle.timeline);
  }

  std::map<AccountKey, TrackBuilder> builders;
  for (const LayerView& view : process.layers()) {
    if (view.usage.peak_bytes != 0 && !counts_objects(view.layer))
      builders.try_emplace({view.layer, view.device != nullptr ? view.device->record.id : no_device}, view,
                           limits, from, to);
  }
  RangeKeeper ranges(limits.ranges);

  const Time last = std::min(to, process.since_start(record.detail_until.value_or(record.end)));
  const auto apply_step = [&](const HistoryStep& step) {
    on_progress();
    Activity activity = step.activity;
    const Time time = process.since_start(step.time());
    if (time > last) return true;
    if (activity.type == Activity::Type::block) {
      const bool is_on_gpu = is_per_gpu(activity.layer);
      const auto builder = builders.find({activity.layer, is_on_gpu ? activity.device : no_device});
      if (builder != builders.end()) builder->second.apply(activity, step.ends, time);
    } else if (!step.ends) {
      if (activity.end == 0) activity.end = std::max(record.end, activity.start);
      if (process.since_start(activity.end) < from) return true;
      ranges.add(activity);
      ++trace.range_count;
    }
    return true;
  };
  recording.for_each_step(record.key, HistoryScope::blocks_and_ranges, apply_step, BlockColumns::brief);
  for (auto& [key, builder] : builders) trace.tracks.push_back(builder.finish(recording, process));
  for (Track& track : trace.tracks) {
    if (track.layer == Layer::in_use)
      track.roles = roles_over_time(recording, process, *track.device, limits.role_samples, on_progress);
  }
  trace.ranges = ranges.finish(recording, process);
  return trace;
}

}  // namespace memtally
