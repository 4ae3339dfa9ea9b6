#include "tools/analysis/combined_peak.hpp"

#include <algorithm>
#include <limits>
#include <map>

namespace memtally {
namespace {

constexpr Order after_all_events = std::numeric_limits<Order>::max();

/// A killed process may have lived this long after its last sign of life.
constexpr Time max_unseen_life = 100'000'000;

/// The earliest and the latest moment at which a process can have given its memory back.
struct ReleaseTime {
  Time earliest = 0;
  Time latest = 0;
};

ReleaseTime release_time_of(const ProcessRecord& process) {
  if (process.ended == Ended::running) return {after_all_events, after_all_events};
  const bool was_seen = process.ended == Ended::exit || process.exit_status;
  return {process.end, process.end + (was_seen ? 0 : max_unseen_life)};
}

/// Replays the blocks of several processes through one account.
class Replay {
 public:
  void add(std::uint64_t bytes, Time start, Order order, ReleaseTime end, Order end_order) {
    steps_.push_back({{start, start}, order, bytes, false});
    steps_.push_back({{std::max(start, end.earliest), std::max(start, end.latest)}, end_order, bytes, true});
    is_certain_ &= end.earliest == end.latest;
  }

  /// Returns the upper bound of the peak, and whether the true peak may have been lower.
  std::pair<std::uint64_t, bool> peak() {
    const std::uint64_t most = peak_by(&ReleaseTime::latest);
    return {most, !is_certain_ && peak_by(&ReleaseTime::earliest) != most};
  }

 private:
  struct Step {
    ReleaseTime time;
    Order order;
    std::uint64_t bytes;
    bool frees;
  };

  std::uint64_t peak_by(Time ReleaseTime::*time) {
    std::ranges::stable_sort(steps_, {},
                             [&](const Step& step) { return std::pair(step.time.*time, step.order); });
    Account account;
    for (const Step& step : steps_) {
      if (step.frees) {
        account.remove(0, {step.bytes, 1}, 0);
      } else {
        account.add(0, {step.bytes, 1}, 0);
      }
    }
    return account.totals.peak_bytes;
  }

  std::vector<Step> steps_;
  bool is_certain_ = true;
};

/// Adds a process whose blocks are not all known, by taking each bucket's high to last for the whole bucket.
void add_timeline(Replay& replay, const ProcessSummary& process, const std::vector<Bucket>& timeline) {
  const Time start = process.record.identity.start;
  for (std::size_t i = 0; i < timeline.size(); ++i) {
    const bool is_last = i + 1 == timeline.size();
    const Time next = is_last ? 0 : start + timeline[i + 1].start;
    const Time end = start + process.end();
    replay.add(timeline[i].high, start + timeline[i].start, 1,
               !is_last         ? ReleaseTime{next, next}
               : process.window ? ReleaseTime{end, end}
                                : release_time_of(process.record),
               is_last ? after_all_events : 0);
  }
}

/// Lists the GPUs, each with the highest peak that any single process had on it.
std::vector<GpuSummary> list_gpus(const std::vector<ProcessSummary>& processes) {
  std::vector<GpuSummary> gpus;
  std::map<std::string, std::size_t> index;
  for (const ProcessSummary& process : processes) {
    for (const DeviceSummary& device : process.devices) {
      const auto [entry, is_new] = index.try_emplace(device.record.uuid, gpus.size());
      if (is_new) gpus.push_back({device.record.uuid, device.record.name, device.record.capacity});
      GpuSummary& gpu = gpus[entry->second];
      if (device.allocated.peak_bytes != 0) ++gpu.processes;
      gpu.peak_bytes = std::max(gpu.peak_bytes, device.allocated.peak_bytes);
    }
  }
  return gpus;
}

/// When each process whose blocks are needed gave its memory back, by the process's key and the GPU's UUID.
using ReleaseTimes = std::map<std::pair<std::int64_t, std::string>, ReleaseTime>;

void add_block(std::map<std::string, Replay>& replays, const BlockRecord& block, const ReleaseTimes& wanted) {
  const auto process_end = wanted.find({block.process_key, block.gpu_uuid});
  if (process_end == wanted.end()) return;
  const bool freed = block.end != 0;
  replays[block.gpu_uuid].add(block.bytes, block.start, block.order,
                              freed ? ReleaseTime{block.end, block.end} : process_end->second,
                              freed ? block.free_order : after_all_events);
}

}  // namespace

std::vector<GpuSummary> combine_by_gpu(const std::vector<ProcessSummary>& processes,
                                       const BlockReader& read_blocks) {
  std::vector<GpuSummary> gpus = list_gpus(processes);
  std::map<std::string, GpuSummary*> by_uuid;
  for (GpuSummary& gpu : gpus) by_uuid[gpu.uuid] = &gpu;

  std::map<const RecordingSource*, ReleaseTimes> wanted;
  std::map<std::string, Replay> replays;
  for (const ProcessSummary& process : processes) {
    for (const DeviceSummary& device : process.devices) {
      GpuSummary& gpu = *by_uuid.at(device.record.uuid);
      if (gpu.processes < 2) continue;
      if (process.record.detail_until || process.window) {
        add_timeline(replays[gpu.uuid], process, device.allocated.timeline);
        gpu.estimated = true;
      } else {
        wanted[process.source.get()][{process.record.key, gpu.uuid}] = release_time_of(process.record);
      }
    }
  }
  for (const auto& file : wanted)
    read_blocks(*file.first, [&](const BlockRecord& block) { add_block(replays, block, file.second); });

  for (auto& [uuid, replay] : replays) {
    const auto [peak, may_be_less] = replay.peak();
    GpuSummary& gpu = *by_uuid.at(uuid);
    gpu.estimated |= may_be_less;
    gpu.peak_bytes = gpu.estimated && gpu.capacity != 0 ? std::min(peak, gpu.capacity) : peak;
  }
  return gpus;
}

}  // namespace memtally
