#include "tools/analysis/failures.hpp"

#include <algorithm>
#include <map>

#include "tools/analysis/footprint.hpp"
#include "tools/analysis/function_name.hpp"
#include "tools/analysis/owners.hpp"
#include "tools/analysis/recovery_check.hpp"

namespace memtally {
namespace {

constexpr std::uint64_t mib = std::uint64_t{1} << 20U;

/// NCCL and PyTorch find out whether memory can be shared in some way by asking for a block of that sort.
bool is_probe(const Failure& failure) {
  return failure.record.error == "CUDA_ERROR_NOT_PERMITTED" ||
         failure.record.error == "CUDA_ERROR_NOT_SUPPORTED";
}

/// Every cache has some idle pieces. They are the cause only if no leak has taken more than they hold.
bool is_fragmented(const Failure& failure) {
  const std::uint64_t idle = failure.cache->idle_bytes;
  const Growth* growth = failure.fatal_growth();
  const bool has_leaked =
      growth != nullptr && growth->kind == GrowthKind::kept_blocks && growth->site.amount.bytes > idle;
  return idle >= failure.record.bytes.value_or(0) && !has_leaked;
}

/// The driver may refuse a request that is smaller than the memory it calls free. This returns by how much.
std::uint64_t slack_of(const FailureRecord& failure) {
  constexpr std::uint64_t for_unknown_size =
      1024 * mib;                                        // A context, code or a graph does not tell its size.
  constexpr std::uint64_t for_local_memory = 256 * mib;  // The driver adds a base to what the threads need.
  constexpr std::uint64_t for_allocation = 64 * mib;  // The driver grants whole pages and keeps a few back.
  if (!failure.bytes) return for_unknown_size;
  return failure.per_thread != 0 ? for_local_memory : for_allocation;
}

/// The driver does not say which pool refused, so this returns false if the GPU has several.
bool pool_had_enough_idle(const Failure& failure, const DeviceRecord& device) {
  const auto is_idle = [](const PartSummary& part) { return part.kind == PartKind::pool_idle; };
  return failure.own_parts && device.pools == 1 &&
         sum_of(*failure.own_parts, is_idle) >= failure.record.bytes;
}

/// A refused launch is recorded with the size of the device heap if any loaded code calls malloc. This drops
/// that size where the heap cannot be the cause, because it exists already or would have fitted.
void doubt_heap_size(Failure& failure) {
  FailureRecord& record = failure.record;
  if (record.purpose != Purpose::launch || record.per_thread != 0) return;
  const bool has_heap = failure.own_parts && std::ranges::count(*failure.own_parts, PartKind::device_heap,
                                                                &PartSummary::kind) != 0;
  if (has_heap || record.bytes <= record.device_free_bytes) record.bytes.reset();
}

/// Returns whether a framework's caching allocator itself asked the driver for a new segment.
bool is_from_cache(const Failure& failure) {
  const FailureRecord& record = failure.record;
  const AllocatorTraits* allocator = find_allocator_by_owner(record.name);
  return record.purpose == Purpose::allocation && allocator != nullptr && allocator->caches &&
         record.api.find("Async") == std::string::npos;
}

/// Returns whether a library of the user's asked the driver for a cache's segment, as under a MemPool of
/// PyTorch's. Such a library may use any call of the driver.
bool is_on_behalf_of_cache(const Failure& failure) {
  const auto is_in_cache = [&](const Frame& frame) {
    const AllocatorTraits* allocator = find_allocator_by_owner(owner_of(frame.module));
    return allocator != nullptr && allocator->has_pluggable_backend &&
           allocator->owner != failure.record.name;
  };
  return failure.record.purpose == Purpose::allocation && std::ranges::any_of(failure.stack, is_in_cache);
}

/// Links the driver's refusals to the cache's refusal that followed them. From format 3 on, the writer has
/// done this.
void mark_attempts(std::vector<Failure>& failures) {
  struct CacheRefusal {
    Order order = 0;
    std::uint32_t attempts_left = 0;
  };
  std::map<std::uint32_t, CacheRefusal> by_thread;
  for (auto failure = failures.rbegin(); failure != failures.rend(); ++failure) {
    CacheRefusal& next = by_thread[failure->record.thread];
    if (failure->cache) {
      next = {failure->record.order, std::min(failure->cache->driver_refusals, max_cache_attempts)};
    } else if (next.attempts_left != 0) {
      --next.attempts_left;
      if (failure->record.attempt_of == 0) failure->record.attempt_of = next.order;
    }
  }
}

/// A caching allocator asks the driver, empties its cache, and asks again before it gives up. That counts as
/// one failure, so this removes the driver's refusals that led to it.
void absorb_attempts(std::vector<Failure>& failures) {
  const auto is_absorbed = [](const Failure& failure) {
    return failure.record.attempt_of != 0 && (is_from_cache(failure) || is_on_behalf_of_cache(failure));
  };
  // For each refusal by a cache, this counts the driver's refusals before it that had nothing to do with it.
  std::map<Order, std::uint64_t> unrelated;
  for (Failure& failure : failures) {
    const FailureRecord& record = failure.record;
    if (record.attempt_of != 0 && !is_absorbed(failure)) ++unrelated[record.attempt_of];
    if (failure.cache)
      failure.asked_driver =
          std::min(failure.cache->driver_refusals, max_cache_attempts) > unrelated[record.order];
  }
  std::erase_if(failures, is_absorbed);
}

std::vector<FragmentingSite> fragmenting_sites_of(StackReader& stacks, const CacheLayout& layout) {
  BySite<FragmentingSite> fragmenting_sites;
  for (const CacheLayout::FragmentingSite& fragmenting : layout.fragmenting_sites)
    fragmenting_sites.add(stacks.read(fragmenting.stack), fragmenting.amount).idle_bytes +=
        fragmenting.idle_bytes;
  return fragmenting_sites.highest_first(&FragmentingSite::idle_bytes);
}

/// Reads the refusals in order, with their names and stacks, but does not judge them.
std::vector<Failure> read_refusals(StackReader& stacks, const ProcessRecord& process) {
  const std::int64_t process_key = process.key;
  std::vector<Failure> failures;
  for (const FailureRecord& refusal : stacks.recording().failures(process_key)) {
    Failure failure{.record = refusal, .stack = stacks.read(refusal.stack)};
    if (refusal.purpose == Purpose::allocation && !failure.stack.empty())
      failure.record.name = owner_of(failure.stack);
    if (refusal.purpose == Purpose::block)
      failure.cache = stacks.recording().cache_layout(process_key, refusal.order);
    if (failure.cache) failure.fragmenting_sites = fragmenting_sites_of(stacks, *failure.cache);
    failures.push_back(std::move(failure));
  }
  if (process.first_format < 3) mark_attempts(failures);
  absorb_attempts(failures);
  return failures;
}

/// Returns whether the driver refused a cache that would have reported a refusal of its own, had it not
/// recovered. This says nothing about requests that a user's library made for it, which may raise its own
/// error.
bool cache_recovered(const Failure& failure, const DeviceSummary* device) {
  if (!is_from_cache(failure) || device == nullptr) return false;
  const AllocatorTraits& allocator = *find_allocator_by_owner(failure.record.name);
  return allocator.reports_every_refusal && device->has_pool(allocator);
}

void note_folded_refusals(const std::vector<Failure>& failures, ProcessSummary& process) {
  const std::uint64_t folded = count_of(failures) - failures.size();
  if (folded == 0) return;
  process.warnings.push_back(
      {std::to_string(folded) +
       " refused requests are not listed one by one; each is counted with a later one like "
       "it, and at that one's time"});
}

}  // namespace

bool is_out_of_memory(const FailureRecord& failure) {
  return failure.error == "CUDA_ERROR_OUT_OF_MEMORY" || failure.purpose == Purpose::block;
}

Cause cause_of(const Failure& failure, const DeviceSummary* device) {
  const FailureRecord& record = failure.record;
  if (record.kind == MemoryKind::pinned) return is_out_of_memory(record) ? Cause::host : Cause::unknown;
  if (record.kind == MemoryKind::managed || device == nullptr) return Cause::unknown;
  const std::uint64_t bytes = record.bytes.value_or(0);
  if (device->record.capacity != 0 && bytes > device->record.capacity) return Cause::too_large;
  if (failure.cache) {
    if (is_fragmented(failure)) return Cause::fragmentation;
    return failure.asked_driver ? Cause::device_full : Cause::limit;
  }
  if (!is_out_of_memory(record) || !record.device_free_bytes) return Cause::unknown;

  const bool from_pool = record.api.find("Async") != std::string::npos;
  if (from_pool && failure.fatal_growth() == nullptr && pool_had_enough_idle(failure, device->record))
    return Cause::fragmentation;
  if (bytes + slack_of(record) > *record.device_free_bytes) return Cause::device_full;
  // The card had room, so what refused was the pool's own maximum size.
  return from_pool ? Cause::limit : Cause::unknown;
}

void add_failures(StackReader& stacks, ProcessSummary& process) {
  const Recording& recording = stacks.recording();
  const ProcessRecord& record = process.record;
  const bool ended_badly = !record.is_known_to_have_succeeded() && record.ended != Ended::running &&
                           record.ended != Ended::detached;
  std::map<std::pair<DeviceId, std::int64_t>, std::shared_ptr<const PartList>> snapshots;

  std::vector<Failure> failures = read_refusals(stacks, record);
  if (failures.empty()) return;
  note_folded_refusals(failures, process);
  const RecoveryCheck recovery(recording, process);
  const Failure* last_shortage = nullptr;
  for (Failure& failure : failures) {
    failure.recovered = cache_recovered(failure, process.device(failure.record.device));
    if (is_out_of_memory(failure.record) && !failure.recovered) last_shortage = &failure;
  }
  for (Failure& failure : failures) {
    FailureRecord& refusal = failure.record;
    DeviceSummary* device = process.device(refusal.device);
    failure.recovered = failure.recovered || recovery.has_recovered(refusal, &failure == last_shortage);
    if (device != nullptr && refusal.device_free_bytes) {
      auto& parts = snapshots[{refusal.device, refusal.parts_snapshot}];
      if (!parts) {
        parts = std::make_shared<PartList>(
            refusal.parts_snapshot > 0 ? parts_at(stacks, record.key, device->record, refusal.parts_snapshot)
                                       : PartList());
      }
      failure.own_parts = parts;
      for (const NeighbourRecord& other :
           recording.neighbours(record.key, device->record.gpu_key, refusal.time)) {
        failure.others.push_back({other.nvml_pid, other.bytes});
      }
    }
    refusal.time = process.since_start(refusal.time);
    if (refusal.purpose == Purpose::launch) refusal.name = readable_function_name(refusal.name);
    doubt_heap_size(failure);
    failure.cause = cause_of(failure, device);
    failure.fatal = &failure == last_shortage && ended_badly && !failure.recovered;
    process.ended_out_of_memory |= failure.fatal;
    std::vector<Failure>& list = device != nullptr ? device->failures : process.failures;
    (is_probe(failure) && failure.recovered ? process.probes : list).push_back(std::move(failure));
  }
}

}  // namespace memtally
