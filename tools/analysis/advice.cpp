#include "tools/analysis/advice.hpp"

#include <algorithm>
#include <bit>

#include "tools/analysis/footprint.hpp"
#include "tools/analysis/owners.hpp"

namespace memtally {
namespace {

using Kind = Advice::Kind;

/// For a refusal of unknown size, advice that would free less than this is not given.
constexpr std::uint64_t worth_trying = std::uint64_t{256} << 20U;

/// A block of less than 5% of the card is too small to be worth advice, or to be taken for the preallocation
/// if its arrays are not known.
std::uint64_t smallest_preallocation(const DeviceSummary& device) { return device.record.capacity / 20; }

/// Returns what a process's contexts take on a GPU where it launched nothing and allocated less than that, or
/// else 0.
std::uint64_t needless_context_of(const DeviceSummary& device) {
  if (!device.ran_nothing() || !device.footprint) return 0;
  const std::uint64_t bytes =
      sum_of(device.footprint->parts, [](const PartSummary& part) { return part.kind == PartKind::context; });
  return device.allocated.peak_bytes < bytes ? bytes : 0;
}

std::string title_of(const ProcessSummary& process) {
  return process.record.identity.program + " (pid " + std::to_string(process.record.identity.pid) + ")";
}

void advise_on_own_parts(Failure& failure, std::uint64_t shortfall) {
  const PartList& parts = *failure.own_parts;
  const auto suggest = [&](Kind kind, const std::function<bool(const PartSummary&)>& is_wanted) {
    const auto largest = std::ranges::find_if(parts, is_wanted);
    if (const std::uint64_t bytes = sum_of(parts, is_wanted); bytes >= shortfall)
      failure.advice.push_back({kind, bytes, largest->name});
  };
  if (failure.cause != Cause::fragmentation) {
    suggest(Kind::trim_pool, [](const PartSummary& part) { return part.kind == PartKind::pool_idle; });
  }
  suggest(Kind::trim_graphs,
          [](const PartSummary& part) { return part.kind == PartKind::graph && part.name == graph_pool; });
  suggest(Kind::load_lazily, [](const PartSummary& part) { return part.eager; });
  if (failure.record.per_thread != 0) return;
  suggest(Kind::lower_stack_limit,
          [](const PartSummary& part) { return part.kind == PartKind::local_memory && !part.stack.empty(); });
}

void advise_on_others(Failure& failure, std::uint64_t shortfall, const ProcessSummary& process,
                      const DeviceSummary& device) {
  const bool is_holder = std::ranges::any_of(failure.others, [&](const Holder& holder) {
    return holder.program && holder.pid == process.record.identity.pid;
  });
  if (!is_holder) return;
  if (const std::uint64_t bytes = needless_context_of(device); bytes >= shortfall) {
    failure.advice.push_back({Kind::drop_context, bytes, title_of(process)});
  }
  if (const std::uint64_t bytes = preallocation_of(device); bytes >= shortfall) {
    failure.advice.push_back({Kind::no_preallocation, bytes, title_of(process)});
  }
}

void advise_on_cache(Failure& failure) {
  const AllocatorTraits* allocator = find_allocator_by_pool(failure.record.name);
  if (allocator == nullptr) return;
  const CacheLayout& cache = *failure.cache;
  if (failure.cause == Cause::fragmentation && !cache.is_expandable &&
      !allocator->fragmentation_setting.empty())
    failure.advice.push_back({Kind::expand_segments, cache.idle_bytes, "", allocator->fragmentation_setting});
  const bool is_arena_in_pieces = failure.cause == Cause::fragmentation &&
                                  allocator->cache_kind == CacheKind::arena && !failure.asked_driver;
  if ((failure.cause == Cause::limit || is_arena_in_pieces) && !allocator->limit_setting.empty())
    failure.advice.push_back({Kind::raise_limit, cache.in_use_bytes + cache.idle_bytes, failure.record.name,
                              allocator->limit_setting});
}

void advise(Failure& failure, const DeviceSummary& device, const std::vector<ProcessSummary>& processes) {
  const FailureRecord& record = failure.record;
  if (record.per_thread != 0) {
    failure.advice.push_back(
        {record.purpose == Purpose::limit ? Kind::lower_stack_limit : Kind::shrink_locals,
         record.bytes.value_or(0), record.purpose == Purpose::limit ? stack_limit_call : record.name});
  }
  // More room would only put off the end of a job that leaks.
  if (failure.fatal_growth() != nullptr) return;
  if (failure.cache) advise_on_cache(failure);
  if (!failure.found_gpu_full()) return;

  const std::uint64_t free = record.device_free_bytes.value_or(0);
  const std::uint64_t shortfall = record.bytes ? std::max(*record.bytes, free + 1) - free : worth_trying;
  advise_on_own_parts(failure, shortfall);
  const auto is_arena = [](const PartSummary& part) {
    return part.kind == PartKind::allocated && part.name == xla_arena;
  };
  if (const std::uint64_t bytes = preallocation_of(device);
      std::min(bytes, sum_of(*failure.own_parts, is_arena)) >= shortfall) {
    failure.advice.push_back({Kind::no_preallocation, bytes});
  }
  for (const ProcessSummary& other : processes) {
    for (const DeviceSummary& its : other.devices) {
      if (its.record.uuid == device.record.uuid) advise_on_others(failure, shortfall, other, its);
    }
  }
}

}  // namespace

std::uint64_t preallocation_of(const DeviceSummary& device) {
  for (const Site& site : device.allocated.peak_sites) {
    const auto arena = site.owners.find(xla_arena);
    if (arena == site.owners.end()) continue;
    const auto [bytes, count] = arena->second;
    const std::uint64_t least = device.in_use ? device.in_use->peak_bytes : smallest_preallocation(device);
    if (count == 1 && bytes >= least && !std::has_single_bit(bytes)) return bytes;
  }
  return 0;
}

void add_advice(std::vector<ProcessSummary>& processes) {
  for (ProcessSummary& process : processes) {
    const bool ran_somewhere = !std::ranges::all_of(process.devices, &DeviceSummary::ran_nothing);
    for (DeviceSummary& device : process.devices) {
      if (const std::uint64_t bytes = preallocation_of(device);
          bytes != 0 && bytes >= smallest_preallocation(device))
        device.advice.push_back({Kind::no_preallocation, bytes});
      if (const std::uint64_t bytes = needless_context_of(device); bytes != 0 && ran_somewhere)
        device.advice.push_back({Kind::drop_context, bytes});
      for (Failure& failure : device.failures) advise(failure, device, processes);
    }
  }
}

}  // namespace memtally
