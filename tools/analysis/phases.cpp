#include "tools/analysis/phases.hpp"

#include <algorithm>

#include "schema/query/history.hpp"
#include "tools/analysis/function_name.hpp"

namespace memtally {

void set_ranges(const Recording& recording, ProcessSummary& process,
                const std::map<TextId, RangeName>& names) {
  for (DeviceSummary& gpu : process.devices) {
    gpu.ranges.clear();
    for (const auto& [id, name] : names) {
      const auto usage = [&, &all = name.usage](Layer layer) {
        const auto found = all.find({layer, gpu.record.id});
        return found != all.end() ? found->second : RangeUsage{};
      };
      gpu.ranges.push_back({recording.text(id), name.count, usage(Layer::allocated), usage(Layer::in_use)});
    }
    std::ranges::stable_sort(gpu.ranges, std::greater(), [](const RangeSummary& range) {
      return std::tuple(range.in_use.peak_bytes, range.allocated.peak_bytes, range.in_use.net_bytes,
                        range.allocated.net_bytes);
    });
  }
}

void add_launches_at_peak(const Recording& recording, ProcessSummary& process) {
  constexpr std::size_t on_each_side = 3;
  // Launches on other GPUs lie in between, so more are read than are needed.
  const std::size_t reach = on_each_side * process.devices.size() * process.devices.size();
  const ProcessRecord& record = process.record;
  for (DeviceSummary& device : process.devices) {
    const Time peak = record.identity.start + device.innermost_layer().peak_time;
    if (device.innermost_layer().peak_bytes == 0 || record.is_past_size_limit(peak)) continue;
    std::vector<Activity> launches = recording.launches_around(record.key, peak, reach);
    std::erase_if(launches, [&](const Activity& launch) { return launch.device != device.record.id; });
    const auto before = static_cast<std::size_t>(
        std::ranges::count_if(launches, [&](const Activity& launch) { return launch.start < peak; }));
    for (std::size_t i = before - std::min(before, on_each_side);
         i < std::min(before + on_each_side, launches.size()); ++i) {
      const Activity& launch = launches[i];
      device.launches_at_peak.push_back({launch.kind == MemoryKind::graph
                                             ? "graph " + std::to_string(launch.address)
                                             : readable_function_name(recording.text(launch.name)),
                                         process.since_start(launch.start)});
    }
  }
}

}  // namespace memtally
