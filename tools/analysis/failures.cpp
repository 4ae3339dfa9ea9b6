#include "tools/analysis/failures.hpp"

#include <algorithm>
#include <map>

#include "schema/history.hpp"
#include "tools/analysis/footprint.hpp"
#include "tools/analysis/owners.hpp"
#include "tools/names/function_name.hpp"

namespace memtally {
namespace {

constexpr std::uint64_t mib = std::uint64_t{1} << 20U;

bool is_out_of_memory(const FailureRecord& failure) {
  return failure.error == "CUDA_ERROR_OUT_OF_MEMORY" || failure.purpose == Purpose::block;
}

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
  if (failure.cache) {
    if (failure.cache->idle_bytes >= bytes) return Cause::fragmentation;
    return failure.asked_driver ? Cause::device_full : Cause::limit;
  }
  if (!is_out_of_memory(record) || !record.device_free_bytes) return Cause::unknown;

  const bool from_pool = record.api.find("Async") != std::string::npos;
  if (from_pool && pool_had_enough_idle(failure, device->record)) return Cause::fragmentation;
  if (bytes + slack_of(record) > *record.device_free_bytes) return Cause::device_full;
  // The card had room, so what refused was the pool's own maximum size.
  return from_pool ? Cause::limit : Cause::unknown;
}

/// Tells whether a process got over a refusal.
class Aftermath {
 public:
  Aftermath(Database& database, ProcessSummary& process) : database_(database), process_(process) {
    const std::vector<Episode> last = read_launches_around(database, process.record.key, ~Time{0}, 1);
    last_work_ = std::max({last.empty() ? 0 : process.since_start(last.front().start),
                           process.pinned.last_allocation, process.managed.last_allocation});
    for (const DeviceSummary& device : process.devices) {
      last_work_ = std::max(
          {last_work_, device.allocated.last_allocation, device.in_use ? device.in_use->last_allocation : 0});
    }
  }

  /// Only the last refusal is worth a look at the rows: an error handler may take a little memory too.
  [[nodiscard]] bool got_over(const FailureRecord& refusal, bool is_last) const {
    constexpr Time longest_handler = 1'000'000'000;
    const ProcessRecord& record = process_.record;
    const Time time = process_.since_start(refusal.time);
    if ((record.ended == Ended::exit && record.exit_status.value_or(0) == 0) ||
        last_work_ > time + longest_handler)
      return true;
    if (last_work_ <= time) return false;
    if (refusal.purpose == Purpose::launch)
      return !is_last || read_launched_since(database_, record.key, refusal);

    const DeviceSummary* device = process_.device(refusal.device);
    const Usage* usage = refusal.kind == MemoryKind::pinned    ? &process_.pinned
                         : refusal.kind == MemoryKind::managed ? &process_.managed
                         : device != nullptr                   ? &device->allocated
                                                               : nullptr;
    if (refusal.purpose == Purpose::block)
      usage = device != nullptr && device->in_use ? &*device->in_use : nullptr;
    if (usage == nullptr || usage->last_allocation <= time) return false;
    return !is_last || record.detail_until ||
           (refusal.bytes && read_granted_since(database_, record.key, refusal) >= *refusal.bytes / 2);
  }

 private:
  Database& database_;
  ProcessSummary& process_;
  Time last_work_ = 0;
};

/// A refused launch has the heap's size whenever some code calls malloc.
void doubt_heap_size(Failure& failure) {
  FailureRecord& record = failure.record;
  if (record.purpose != Purpose::launch || record.per_thread != 0) return;
  const bool has_heap = failure.own_parts && std::ranges::count(*failure.own_parts, PartKind::device_heap,
                                                                &PartSummary::kind) != 0;
  if (has_heap || record.bytes <= record.device_free_bytes) record.bytes.reset();
}

bool is_from_cache(const Failure& failure) {
  const FailureRecord& record = failure.record;
  return record.purpose == Purpose::allocation &&
         (record.name == pytorch_allocator || record.name == cupy_library) &&
         record.api.find("Async") == std::string::npos;
}

/// An allocator asks the driver, empties its cache, and asks again before it gives up. That is one failure.
void absorb_attempts(Failure& failure, std::uint32_t attempts, std::vector<Failure>& earlier) {
  for (auto attempt = earlier.end(); attempts != 0 && attempt != earlier.begin();) {
    if ((--attempt)->record.thread != failure.record.thread) continue;
    --attempts;
    if (!is_from_cache(*attempt)) continue;
    failure.asked_driver = true;
    attempt = earlier.erase(attempt);
  }
}

std::vector<Pin> pins_of(StackReader& stacks, const CacheLayout& layout) {
  BySite<Pin> pins;
  for (const CacheLayout::Pin& pin : layout.pins)
    pins.add(stacks.read(pin.stack), pin.amount).idle_bytes += pin.idle_bytes;
  return pins.highest_first(&Pin::idle_bytes);
}

/// In order, with their names and stacks, and not yet judged.
std::vector<Failure> read_refusals(StackReader& stacks, std::int64_t process_key) {
  std::vector<Failure> failures;
  for (const FailureRecord& refusal : read_failures(stacks.database(), process_key)) {
    Failure failure{.record = refusal, .stack = stacks.read(refusal.stack)};
    if (refusal.purpose == Purpose::allocation && !failure.stack.empty())
      failure.record.name = owner_of(failure.stack);
    if (refusal.purpose == Purpose::block)
      failure.cache = read_cache_layout(stacks.database(), process_key, refusal.order);
    if (failure.cache) {
      failure.pins = pins_of(stacks, *failure.cache);
      absorb_attempts(failure, failure.cache->driver_refusals, failures);
    }
    failures.push_back(std::move(failure));
  }
  return failures;
}

/// Had emptying its cache not helped, PyTorch would have told of a failure of its own.
bool pytorch_got_by(const Failure& failure, const DeviceSummary* device) {
  return is_from_cache(failure) && failure.record.name == pytorch_allocator && device != nullptr &&
         device->has_pool(Allocator::pytorch);
}

}  // namespace

void add_failures(StackReader& stacks, ProcessSummary& process) {
  Database& database = stacks.database();
  const ProcessRecord& record = process.record;
  const bool ended_badly = record.ended == Ended::cut_short || record.exit_status.value_or(0) != 0;
  std::map<std::pair<DeviceId, std::int64_t>, std::shared_ptr<const PartList>> moments;

  std::vector<Failure> failures = read_refusals(stacks, record.key);
  if (failures.empty()) return;
  const Aftermath aftermath(database, process);
  const Failure* last_shortage = nullptr;
  for (Failure& failure : failures) {
    failure.recovered = pytorch_got_by(failure, process.device(failure.record.device));
    if (is_out_of_memory(failure.record) && !failure.recovered) last_shortage = &failure;
  }
  for (Failure& failure : failures) {
    FailureRecord& refusal = failure.record;
    DeviceSummary* device = process.device(refusal.device);
    failure.recovered = failure.recovered || aftermath.got_over(refusal, &failure == last_shortage);
    if (device != nullptr && refusal.device_free_bytes) {
      auto& parts = moments[{refusal.device, refusal.parts_moment}];
      if (!parts) {
        parts = std::make_shared<PartList>(
            refusal.parts_moment > 0 ? parts_at(stacks, record.key, device->record, refusal.parts_moment)
                                     : PartList());
      }
      failure.own_parts = parts;
      for (const NeighbourRecord& other :
           read_neighbours(database, record.key, device->record.gpu_key, refusal.time)) {
        failure.others.push_back({other.nvml_pid, other.bytes});
      }
    }
    refusal.time = process.since_start(refusal.time);
    if (refusal.purpose == Purpose::launch) refusal.name = readable_function_name(refusal.name);
    doubt_heap_size(failure);
    failure.cause = cause_of(failure, device);
    failure.fatal = &failure == last_shortage && ended_badly && !failure.recovered;
    process.ended_out_of_memory |= failure.fatal;
    (device != nullptr ? device->failures : process.failures).push_back(std::move(failure));
  }
}

}  // namespace memtally
