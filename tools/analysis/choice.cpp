#include "tools/analysis/choice.hpp"

#include <algorithm>
#include <set>

namespace memtally {

bool is_chosen(const DeviceSummary& device, const Filter& filter) {
  if (!filter.device) return true;
  const std::string& wanted = *filter.device;
  return wanted == std::to_string(device.record.id) ||
         (wanted.starts_with("GPU-") && device.record.uuid.starts_with(wanted));
}

bool is_chosen(const ProcessSummary& process, const Filter& filter) {
  if (filter.pid && process.record.identity.pid != *filter.pid) return false;
  return !filter.device || std::ranges::any_of(process.devices, [&](const DeviceSummary& device) {
    return is_chosen(device, filter);
  });
}

void check_choice(const std::vector<ProcessSummary>& processes, const Filter& filter) {
  const auto chooses_none = [&](const Filter& choice) {
    return std::ranges::none_of(processes,
                                [&](const ProcessSummary& process) { return is_chosen(process, choice); });
  };
  if (filter.pid && chooses_none({.pid = filter.pid}))
    throw Error("no recorded process has the pid " + std::to_string(*filter.pid));
  if (filter.device && chooses_none(filter))
    throw Error("no recorded process used the GPU '" + *filter.device + "'");
}

void keep_chosen(std::vector<ProcessSummary>& processes, const Filter& filter) {
  std::erase_if(processes, [&](const ProcessSummary& process) {
    return !is_chosen(process, filter) || (filter.narrows_time() && !process.window);
  });
  for (ProcessSummary& process : processes)
    std::erase_if(process.devices, [&](const DeviceSummary& device) { return !is_chosen(device, filter); });
}

void keep_chosen_and_neighbours(std::vector<ProcessSummary>& processes, const Filter& filter) {
  std::set<std::string> gpus;
  for (const ProcessSummary& process : processes) {
    if (!is_chosen(process, filter)) continue;
    for (const DeviceSummary& device : process.devices) {
      if (is_chosen(device, filter)) gpus.insert(device.record.uuid);
    }
  }
  const auto is_shared = [&](const DeviceSummary& device) { return gpus.contains(device.record.uuid); };
  std::erase_if(processes, [&](const ProcessSummary& process) {
    return !is_chosen(process, filter) && std::ranges::none_of(process.devices, is_shared);
  });
}

}  // namespace memtally
