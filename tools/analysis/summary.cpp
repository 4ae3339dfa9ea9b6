#include "tools/analysis/summary.hpp"

#include <algorithm>
#include <utility>

#include "tools/analysis/owners.hpp"

namespace memtally {
namespace {

const Failure* fatal_among(const std::vector<Failure>& failures) {
  const auto found = std::ranges::find_if(failures, &Failure::fatal);
  return found != failures.end() ? &*found : nullptr;
}

}  // namespace

std::uint64_t count_of(const std::vector<Failure>& failures) {
  std::uint64_t count = 0;
  for (const Failure& failure : failures) count += failure.record.count;
  return count;
}

const Growth* Failure::fatal_growth() const {
  // For a request of unknown size, growth below this is not taken for the cause.
  constexpr std::uint64_t usual_request = std::uint64_t{256} << 20U;
  if (!at_refusal || cause == Cause::too_large) return nullptr;
  const Growth* largest = nullptr;
  for (const Growth& growth : at_refusal->growing) {
    const bool competes =
        record.kind == MemoryKind::pinned ? growth.layer == Layer::pinned : growth.device == record.device;
    if (competes && (largest == nullptr || growth.site.amount.bytes > largest->site.amount.bytes))
      largest = &growth;
  }
  if (largest == nullptr) return nullptr;
  // Requests that keep getting larger end with one that is larger than all before it.
  const std::uint64_t share = largest->kind == GrowthKind::kept_blocks ? 1 : 2;
  std::uint64_t lacking = record.bytes.value_or(usual_request);
  // The growth needs to make up only for what the card lacked. The driver keeps a little of its free memory
  // back.
  constexpr std::uint64_t kept_back = std::uint64_t{64} << 20U;
  if (record.bytes && record.device_free_bytes && (!cache || asked_driver) && cause != Cause::limit)
    lacking = std::min(lacking, lacking - std::min(lacking, *record.device_free_bytes) + kept_back);
  return largest->site.amount.bytes >= lacking / share ? largest : nullptr;
}

bool touches(const Spans& spans, Time from, Time to) {
  const auto span = std::ranges::lower_bound(spans, from, {}, &Spans::value_type::second);
  return span != spans.end() && span->first <= to;
}

const Failure* DeviceSummary::fatal_failure() const { return fatal_among(failures); }

bool DeviceSummary::has_pool(const AllocatorTraits& allocator) const {
  return std::ranges::count(pools, allocator.pool_name) != 0;
}

bool DeviceSummary::has_caching_pool() const {
  return std::ranges::any_of(known_allocators(), [&](const AllocatorTraits& allocator) {
    return allocator.caches && has_pool(allocator);
  });
}

bool DeviceSummary::feeds_cache(const Site& site) const {
  const auto is_cache = [&](const auto& owner) {
    const AllocatorTraits* allocator = find_allocator_by_owner(owner.first);
    return allocator != nullptr && allocator->caches && has_pool(*allocator);
  };
  return std::ranges::all_of(site.owners, is_cache);
}

bool DeviceSummary::feeds_cache(const Stack& stack) const {
  return feeds_cache(Site{.owners = {{owner_of(stack), {}}}});
}

std::vector<LayerView> ProcessSummary::layers() const {
  std::vector<LayerView> views;
  for (const DeviceSummary& each : devices) {
    if (each.in_use) views.push_back({Layer::in_use, &each, *each.in_use});
    views.push_back({Layer::allocated, &each, each.allocated});
    views.push_back({Layer::imported, &each, each.imported});
    views.push_back({Layer::graphs, &each, each.graphs});
    views.push_back({Layer::modules, &each, each.modules});
    views.push_back({Layer::streams, &each, each.streams});
    views.push_back({Layer::events, &each, each.events});
  }
  views.push_back({Layer::pinned, nullptr, pinned});
  views.push_back({Layer::managed, nullptr, managed});
  return views;
}

Usage* ProcessSummary::place_of(Layer layer, DeviceId id) {
  if (layer == Layer::pinned) return &pinned;
  if (layer == Layer::managed) return &managed;
  DeviceSummary* gpu = device(id);
  if (gpu == nullptr) return nullptr;
  switch (layer) {
    case Layer::in_use:
      return gpu->in_use ? &*gpu->in_use : &gpu->in_use.emplace();
    case Layer::idle:
      return &gpu->idle;
    case Layer::statics:
      return &gpu->statics;
    case Layer::imported:
      return &gpu->imported;
    case Layer::graphs:
      return &gpu->graphs;
    case Layer::modules:
      return &gpu->modules;
    case Layer::streams:
      return &gpu->streams;
    case Layer::events:
      return &gpu->events;
    case Layer::footprint:
      return &gpu->overhead;
    default:
      return &gpu->allocated;
  }
}

DeviceSummary* ProcessSummary::device(DeviceId id) {
  return const_cast<DeviceSummary*>(std::as_const(*this).device(id));
}

const DeviceSummary* ProcessSummary::device(DeviceId id) const {
  const auto found = std::ranges::find(devices, id, [](const DeviceSummary& each) { return each.record.id; });
  return found != devices.end() ? &*found : nullptr;
}

const Failure* ProcessSummary::fatal_failure() const {
  for (const DeviceSummary& each : devices) {
    if (const Failure* fatal = each.fatal_failure()) return fatal;
  }
  return fatal_among(failures);
}

std::uint64_t ProcessSummary::step_count() const {
  if (!window) return steps.count();
  return steps.number_at(record.identity.start + window->to) -
         steps.number_at(record.identity.start + window->from);
}

bool ProcessSummary::is_launcher() const {
  return complete() && failures.empty() && pinned.total.count + managed.total.count == 0 &&
         std::ranges::all_of(devices, [](const DeviceSummary& each) {
           return !each.record.source && each.allocated.total.count == 0 && each.ran_nothing() &&
                  each.failures.empty();
         });
}

bool ProcessSummary::complete() const { return std::ranges::none_of(warnings, &NoticeRecord::is_gap); }

std::uint64_t ProcessSummary::highest_peak() const {
  std::uint64_t peak = 0;
  for (const DeviceSummary& each : devices) peak = std::max(peak, each.allocated.peak_bytes);
  return peak;
}

bool JobSummary::complete() const {
  return gaps.empty() && std::ranges::all_of(processes, &ProcessSummary::complete);
}

bool JobSummary::is_unknown() const { return std::ranges::all_of(processes, &ProcessSummary::is_unknown); }

std::uint64_t JobSummary::lost_events() const {
  std::uint64_t lost = 0;
  for (const ProcessSummary& process : processes) lost += process.record.lost_events;
  return lost;
}

bool JobSummary::began_at_attach() const {
  return std::ranges::any_of(processes,
                             [](const ProcessSummary& process) { return process.record.is_attached; });
}

std::size_t JobSummary::worker_count() const {
  return processes.size() -
         static_cast<std::size_t>(std::ranges::count_if(processes, &ProcessSummary::is_launcher));
}

const ProcessSummary& JobSummary::worst_process() const {
  return *std::ranges::max_element(processes, {}, [](const ProcessSummary& process) {
    return std::tuple(process.ended_out_of_memory, process.highest_peak(), !process.is_launcher());
  });
}

}  // namespace memtally
