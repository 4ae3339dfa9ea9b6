#include "tools/analysis/summary.hpp"

#include <algorithm>

namespace memtally {

std::uint64_t count_of(const std::vector<Failure>& failures) {
  std::uint64_t count = 0;
  for (const Failure& failure : failures) count += failure.record.count;
  return count;
}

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

std::vector<LayerView> ProcessSummary::layers() const {
  std::vector<LayerView> views;
  for (const DeviceSummary& each : devices) {
    if (each.in_use) views.push_back({Layer::in_use, &each, *each.in_use});
    views.push_back({Layer::allocated, &each, each.allocated});
    views.push_back({Layer::imported, &each, each.imported});
    views.push_back({Layer::graphs, &each, each.graphs});
    views.push_back({Layer::modules, &each, each.modules});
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
    default:
      return &gpu->allocated;
  }
}

DeviceSummary* ProcessSummary::device(DeviceId id) {
  const auto found = std::ranges::find(devices, id, [](const DeviceSummary& each) { return each.record.id; });
  return found != devices.end() ? &*found : nullptr;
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

const ProcessSummary& JobSummary::worst_process() const {
  return *std::ranges::max_element(processes, {}, [](const ProcessSummary& process) {
    return std::pair(process.ended_out_of_memory, process.highest_peak());
  });
}

}  // namespace memtally
