#include "tools/analysis/failures.hpp"

#include <algorithm>
#include <map>

#include "tools/analysis/footprint.hpp"
#include "tools/names/function_name.hpp"

namespace memtally {
namespace {

constexpr std::uint64_t mib = std::uint64_t{1} << 20U;

bool is_out_of_memory(const FailureRecord& failure) { return failure.error == "CUDA_ERROR_OUT_OF_MEMORY"; }

/// By how much less than it calls free the driver may refuse. It grants whole pages and keeps a little back;
/// local memory has a base of its own; and a context, code or a graph do not tell their size.
std::uint64_t slack_of(const FailureRecord& failure) {
  if (!failure.bytes) return 1024 * mib;
  return failure.per_thread != 0 ? 256 * mib : 64 * mib;
}

/// Which pool refused is not told, so with several this cannot be known.
bool pool_had_enough_idle(const Failure& failure, const DeviceRecord& device) {
  const auto is_idle = [](const PartSummary& part) { return part.kind == PartKind::pool_idle; };
  return failure.own_parts && device.pools == 1 &&
         sum_of(*failure.own_parts, is_idle) >= failure.record.bytes;
}

Cause cause_of(const Failure& failure, const DeviceSummary* device) {
  const FailureRecord& record = failure.record;
  if (record.kind == MemoryKind::pinned) return is_out_of_memory(record) ? Cause::host : Cause::unknown;
  if (record.kind == MemoryKind::managed || device == nullptr) return Cause::unknown;
  const std::uint64_t bytes = record.bytes.value_or(0);
  if (device->record.capacity != 0 && bytes > device->record.capacity) return Cause::too_large;
  if (!is_out_of_memory(record) || !record.device_free_bytes) return Cause::unknown;

  const bool from_pool = record.api.find("Async") != std::string::npos;
  if (from_pool && pool_had_enough_idle(failure, device->record)) return Cause::fragmentation;
  if (bytes + slack_of(record) > *record.device_free_bytes) return Cause::device_full;
  // The card had room, so what refused was the pool's own maximum size.
  return from_pool ? Cause::limit : Cause::unknown;
}

std::uint64_t footprint_at(const ProcessSummary& process, const DeviceSummary& device, Time time) {
  if (!device.footprint) return 0;
  const auto& timeline = device.footprint->timeline;
  const auto next = std::ranges::upper_bound(timeline, process.since_start(time), {}, &Bucket::start);
  return next != timeline.begin() ? std::prev(next)->last : 0;
}

void identify(Failure& failure, Time time, const ProcessSummary& other, const DeviceSummary& device,
              bool has_list) {
  // Its memory goes back a moment after its end.
  constexpr Time afterlife = 1'000'000'000;
  const ProcessIdentity& who = other.record.identity;
  const bool is_running = other.record.ended == Ended::running;
  if (time < who.recording_start || (!is_running && time > other.record.end + (has_list ? afterlife : 0)))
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

void add_failures(Database& database, ProcessSummary& process, Time last_allocation) {
  const ProcessRecord& record = process.record;
  const bool ended_badly = record.ended == Ended::cut_short || record.exit_status.value_or(0) != 0;
  const bool ended_well = record.ended == Ended::exit && !ended_badly;
  std::map<StackId, Stack> stacks;
  std::map<std::pair<DeviceId, std::int64_t>, std::shared_ptr<const PartList>> moments;

  const std::vector<FailureRecord> refusals = read_failures(database, record.key);
  const FailureRecord* last_shortage = nullptr;
  for (const FailureRecord& refusal : refusals) {
    if (is_out_of_memory(refusal)) last_shortage = &refusal;
  }
  for (const FailureRecord& refusal : refusals) {
    DeviceSummary* device = process.device(refusal.device);
    if (!stacks.contains(refusal.stack)) stacks[refusal.stack] = read_stack(database, refusal.stack);
    Failure failure{.record = refusal,
                    .stack = stacks[refusal.stack],
                    .recovered = ended_well || last_allocation > refusal.time};
    failure.record.time = process.since_start(refusal.time);
    if (refusal.purpose == Purpose::launch) failure.record.name = readable_function_name(refusal.name);
    if (refusal.purpose == Purpose::allocation && !failure.stack.empty())
      failure.record.name = owner_of(failure.stack.front().module);

    if (device != nullptr && refusal.device_free_bytes) {
      auto& parts = moments[{refusal.device, refusal.parts_moment}];
      if (!parts) {
        parts = std::make_shared<PartList>(
            refusal.parts_moment > 0 ? parts_at(database, record.key, device->record, refusal.parts_moment)
                                     : PartList());
      }
      failure.own_parts = parts;
      for (const NeighbourRecord& other :
           read_neighbours(database, record.key, device->record.gpu_key, refusal.time)) {
        failure.others.push_back({other.nvml_pid, other.bytes});
      }
    }
    failure.cause = cause_of(failure, device);
    failure.fatal = &refusal == last_shortage && ended_badly && !failure.recovered;
    (device != nullptr ? device->failures : process.failures).push_back(std::move(failure));
  }
}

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
        const bool has_list =
            !failure.others.empty() || device->record.source.value_or(Source::device) != Source::device;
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
