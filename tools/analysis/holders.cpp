#include "tools/analysis/holders.hpp"

#include <algorithm>
#include <map>

#include "tools/analysis/footprint.hpp"

namespace memtally {
namespace {

std::uint64_t footprint_at(const ProcessSummary& process, const DeviceSummary& device, Time time) {
  if (!device.footprint) return 0;
  const auto& timeline = device.footprint->timeline;
  const auto next = std::ranges::upper_bound(timeline, process.since_start(time), {}, &Bucket::start);
  return next != timeline.begin() ? std::prev(next)->last : 0;
}

/// Names `other` among a refusal's holders. If NVML gave no list of processes, its own timeline is used as an
/// estimate.
void identify(Failure& failure, Time time, const ProcessSummary& other, const DeviceSummary& device,
              bool has_list) {
  // NVML may still list a process this long after its end.
  constexpr Time release_delay = 1'000'000'000;
  const ProcessIdentity& who = other.record.identity;
  const bool is_running = other.record.ended == Ended::running;
  if (time < who.recording_start || (!is_running && time > other.record.end + (has_list ? release_delay : 0)))
    return;

  const auto listed =
      std::ranges::find(failure.others, device.record.nvml_pid.value_or(who.pid), &Holder::pid);
  if (has_list && listed != failure.others.end()) {
    *listed = {who.pid, listed->bytes, who.program};
  } else if (const std::uint64_t bytes = has_list ? 0 : footprint_at(other, device, time); bytes != 0) {
    failure.others.push_back({who.pid, bytes, who.program, true});
  }
}

void complete_holders(Failure& failure, std::uint64_t capacity) {
  std::ranges::stable_sort(failure.others, std::greater(), &Holder::bytes);
  std::uint64_t known = failure.record.device_free_bytes.value_or(0) + sum_of(*failure.own_parts);
  for (const Holder& other : failure.others) known += other.bytes;
  if (failure.record.device_free_bytes) failure.unaccounted_bytes = capacity - std::min(known, capacity);
}

}  // namespace

void identify_holders(std::vector<ProcessSummary>& processes) {
  std::map<std::string, std::vector<std::pair<ProcessSummary*, DeviceSummary*>>> users_by_gpu;
  for (ProcessSummary& process : processes) {
    for (DeviceSummary& device : process.devices)
      users_by_gpu[device.record.uuid].emplace_back(&process, &device);
  }
  for (const auto& [uuid, users] : users_by_gpu) {
    for (const auto& [process, device] : users) {
      for (Failure& failure : device->failures) {
        if (!failure.own_parts) continue;
        const bool has_list = !failure.others.empty() ||
                              device->record.source.value_or(SampleSource::device) != SampleSource::device;
        const Time time = process->record.identity.start + failure.record.time;
        for (const auto& [other, its_device] : users) {
          if (other != process) identify(failure, time, *other, *its_device, has_list);
        }
        complete_holders(failure, device->record.capacity);
      }
    }
  }
}

}  // namespace memtally
