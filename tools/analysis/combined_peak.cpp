#include "tools/analysis/combined_peak.hpp"

#include <algorithm>
#include <limits>
#include <map>

namespace memtally {
namespace {

constexpr Order after_all_events = std::numeric_limits<Order>::max();

/// Replays the blocks of several processes through one account.
class Replay {
 public:
  void add(std::uint64_t bytes, Time start, Order order, Time end, Order end_order) {
    steps_.push_back({start, order, bytes, false});
    steps_.push_back({std::max(start, end), end_order, bytes, true});
  }

  std::uint64_t peak() {
    std::ranges::stable_sort(steps_, {}, [](const Step& step) { return std::pair(step.time, step.order); });
    Account account;
    for (const Step& step : steps_) {
      step.frees ? account.remove(0, {step.bytes, 1}, 0) : account.add(0, {step.bytes, 1}, 0);
    }
    return account.totals.peak_bytes;
  }

 private:
  struct Step {
    Time time;
    Order order;
    std::uint64_t bytes;
    bool frees;
  };
  std::vector<Step> steps_;
};

/// For a process whose rows are thinned: each bucket's high stands for the whole bucket.
void add_timeline(Replay& replay, const ProcessSummary& process, const std::vector<Bucket>& timeline) {
  const Time start = process.record.identity.start;
  for (std::size_t i = 0; i < timeline.size(); ++i) {
    const bool is_last = i + 1 == timeline.size();
    replay.add(timeline[i].high, start + timeline[i].start, 1,
               is_last ? process.record.end : start + timeline[i + 1].start, is_last ? after_all_events : 0);
  }
}

}  // namespace

std::vector<GpuSummary> combine_by_gpu(const std::vector<ProcessSummary>& processes,
                                       const std::vector<const Input*>& sources) {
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

  // For each file, the ends of the processes whose rows are needed, by key and GPU.
  std::map<const Input*, std::map<std::pair<std::int64_t, std::string>, Time>> wanted;
  std::map<std::string, Replay> replays;
  for (std::size_t i = 0; i < processes.size(); ++i) {
    const ProcessRecord& record = processes[i].record;
    for (const DeviceSummary& device : processes[i].devices) {
      GpuSummary& gpu = gpus[index[device.record.uuid]];
      if (gpu.processes < 2) continue;
      if (record.detail_until) {
        add_timeline(replays[gpu.uuid], processes[i], device.allocated.timeline);
        gpu.estimated = true;
      } else {
        wanted[sources[i]][{record.key, gpu.uuid}] = record.end;
      }
    }
  }
  for (const auto& source : wanted) {
    const auto add_block = [&](const BlockRecord& block) {
      const auto process_end = source.second.find({block.process_key, block.gpu_uuid});
      if (process_end == source.second.end()) return;
      const bool freed = block.end != 0;
      replays[block.gpu_uuid].add(block.bytes, block.start, block.order,
                                  freed ? block.end : process_end->second,
                                  freed ? block.free_order : after_all_events);
    };
    source.first->read([&](Database& database) { read_allocated_blocks(database, add_block); });
  }
  for (auto& [uuid, replay] : replays) gpus[index[uuid]].peak_bytes = replay.peak();
  return gpus;
}

}  // namespace memtally
