#include "tools/analysis/fit/cache_trace.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "tools/analysis/fit/placement.hpp"
#include "tools/analysis/owners.hpp"

namespace memtally {
namespace {

/// Returns the blocks of each pool inside the program, and shows all of them to the trace's classifier.
std::map<TextId, std::vector<TracedBlock>> read_pool_blocks(const Recording& recording,
                                                            const ProcessRecord& process, DeviceId device,
                                                            Order last, CacheTrace& trace,
                                                            const ProgressCallback& on_progress) {
  std::map<TextId, std::vector<TracedBlock>> pools;
  Order reached = 0;
  recording.for_each_start(process.key, 0, [&](const Activity& activity) {
    on_progress();
    if (activity.order > last || process.is_past_size_limit(activity.start)) {
      trace.cut_at = reached;
      return false;
    }
    reached = activity.order;
    if (activity.device != device) return true;
    trace.roles.add(activity);
    if (activity.layer == Layer::in_use) pools[activity.name].push_back(TracedBlock::of(activity));
    return true;
  });
  if (process.detail_until) trace.cut_at = reached;
  return pools;
}

void use_stream_ordered_pool(const Recording& recording, const ProcessRecord& process,
                             const std::vector<DriverBlockRecord>& driver_blocks, CacheTrace& trace) {
  std::map<std::uint32_t, std::uint64_t> reserves;
  for (const DriverBlockRecord& block : driver_blocks) {
    if (block.pool != 0 && !reserves.contains(block.pool))
      reserves[block.pool] = recording.pool_reserve(process.key, block.pool);
  }
  for (const auto& [pool, reserve] : reserves) {
    if (reserve > trace.recorded_reserve)
      std::tie(trace.stream_ordered_pool, trace.recorded_reserve) = std::pair(pool, reserve);
  }
  if (trace.stream_ordered_pool == 0) return;
  trace.cache = {CacheKind::stream_ordered};
  trace.name = "CUDA's stream-ordered pool";
  trace.allocator = nullptr;
  if (!trace.blocks.empty()) trace.tensors_in_pool = std::exchange(trace.blocks, {});
  trace.segments.clear();
}

/// The driver's blocks in which a pool's blocks lie are its segments. Mapped memory has no address in a
/// recording, so it is known by the library that took it.
std::vector<DriverBlockRecord> segments_under(const std::vector<TracedBlock>& blocks,
                                              const AllocatorTraits& allocator,
                                              const std::vector<DriverBlockRecord>& driver_blocks,
                                              StackReader& stacks) {
  std::vector<bool> holds_block(driver_blocks.size());
  for (const std::size_t home : homes_of(blocks, driver_blocks)) {
    if (home != no_home) holds_block[home] = true;
  }
  std::map<StackId, bool> is_own_stack;
  std::vector<DriverBlockRecord> segments;
  for (std::size_t i = 0; i < driver_blocks.size(); ++i) {
    const DriverBlockRecord& block = driver_blocks[i];
    if (block.is_mapped && !is_own_stack.contains(block.stack))
      is_own_stack[block.stack] = owner_of(stacks.read(block.stack)) == allocator.owner;
    if (block.is_mapped ? is_own_stack[block.stack] : holds_block[i]) segments.push_back(block);
  }
  return segments;
}

std::vector<CacheTrace::Release> releases_of(const std::vector<DriverBlockRecord>& segments,
                                             const std::vector<std::uint32_t>& pools, StackReader& stacks) {
  std::map<StackId, bool> is_forced;
  std::vector<CacheTrace::Release> releases;
  for (std::size_t i = 0; i < segments.size(); ++i) {
    const DriverBlockRecord& segment = segments[i];
    if (segment.end_order == 0) continue;
    if (!is_forced.contains(segment.free_stack)) {
      is_forced[segment.free_stack] =
          std::ranges::any_of(stacks.read(segment.free_stack), [](const Frame& frame) {
            return frame.function.ends_with("CachingAllocator::malloc") ||
                   frame.function.ends_with("_try_malloc");
          });
    }
    releases.push_back({segment.end_order, is_forced[segment.free_stack], pools[i]});
  }
  std::ranges::sort(releases, {}, &CacheTrace::Release::order);
  return releases;
}

}  // namespace

CacheTrace read_cache_trace(StackReader& stacks, const ProcessSummary& process, const DeviceSummary& device,
                            Order last, const ProgressCallback& on_progress) {
  const Recording& recording = stacks.recording();
  const ProcessRecord& record = process.record;
  CacheTrace trace(classifier_for(stacks, record.key));
  auto pools = read_pool_blocks(recording, record, device.record.id, last, trace, on_progress);
  const std::vector<DriverBlockRecord> driver_blocks =
      recording.driver_blocks(record.key, device.record.id, trace.cut_at.value_or(record.events));

  for (auto& [name, blocks] : pools) {
    const AllocatorTraits* allocator = find_allocator_by_pool(recording.text(name));
    if (allocator == nullptr || allocator->cache_kind == CacheKind::none) continue;
    std::vector<DriverBlockRecord> segments = segments_under(blocks, *allocator, driver_blocks, stacks);
    const std::uint64_t reserve = peak_of_blocks(segments);
    if (reserve == 0 && !allocator->layer_caller.empty()) trace.tensors_in_pool = blocks;
    if (reserve <= trace.recorded_reserve) continue;
    trace.cache = {allocator->cache_kind};
    trace.name = allocator->cache_kind == CacheKind::arena ? std::string(allocator->owner)
                                                           : std::string(allocator->pool_name) + "'s cache";
    trace.allocator = allocator;
    trace.blocks = std::move(blocks);
    trace.segments = std::move(segments);
    trace.recorded_reserve = reserve;
  }
  use_stream_ordered_pool(recording, record, driver_blocks, trace);

  std::vector<DriverBlockRecord> others;
  for (const DriverBlockRecord& block : driver_blocks) {
    if (trace.allocator == nullptr && block.pool == trace.stream_ordered_pool) {
      // The driver lets one stream reuse what another has freed, so the block's stream is left out.
      trace.blocks.push_back({block.order, block.end_order != 0 ? block.end_order : TracedBlock::never,
                              block.address, block.bytes, block.stack});
    } else if (!std::ranges::binary_search(trace.segments, block.order, {}, &DriverBlockRecord::order)) {
      others.push_back(block);
    }
  }
  // A request outside the cache that the process died of needs its room outside the cache.
  const Failure* fatal = device.fatal_failure();
  if (trace.allocator != nullptr && fatal != nullptr && !fatal->cache && !device.feeds_cache(fatal->stack)) {
    const FailureRecord& refusal = fatal->record;
    others.insert(
        std::ranges::upper_bound(others, refusal.order, {}, &DriverBlockRecord::order),
        {.order = refusal.order, .end_order = refusal.order + 1, .bytes = refusal.bytes.value_or(0)});
  }
  trace.other_allocations = peak_of_blocks(others);
  GraphPools graph_pools = find_graph_pools(trace.blocks, trace.segments);
  trace.pools = std::move(graph_pools.of_blocks);
  trace.releases = releases_of(trace.segments, graph_pools.of_segments, stacks);
  if (trace.allocator == nullptr || trace.allocator->settings_variable.empty()) return trace;

  trace.settings = recording.allocator_settings(record.key, trace.allocator->pool_name);
  trace.ignored_settings = trace.cache.settings.apply(trace.settings);
  // The segments tell this better than the variable does, since a program may change it while it runs.
  std::uint64_t mapped = 0;
  std::uint64_t plain = 0;
  for (const DriverBlockRecord& segment : trace.segments)
    (segment.is_mapped ? mapped : plain) += segment.bytes;
  trace.cache.settings.expandable_segments = mapped > plain;
  return trace;
}

}  // namespace memtally
