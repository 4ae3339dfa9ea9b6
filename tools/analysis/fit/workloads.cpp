#include "tools/analysis/fit/workloads.hpp"

#include <algorithm>
#include <map>
#include <queue>

#include "tools/simulate/cache_model.hpp"

namespace memtally {
namespace {

std::map<ArenaKey, Workload::Arena> add_requests(const CacheTrace& trace, Workload& workload) {
  std::map<ArenaKey, Workload::Arena> arenas;
  // Under a way of rounding that the model does not follow, the blocks' own sizes serve it better.
  const bool rounds_unknowably = std::ranges::any_of(
      trace.ignored_settings, [](const std::string& setting) { return setting.starts_with("roundup"); });
  workload.requests.reserve(trace.blocks.size());
  for (std::size_t i = 0; i < trace.blocks.size(); ++i) {
    const TracedBlock& block = trace.blocks[i];
    const auto [arena, is_new] = arenas.try_emplace({trace.pools[i], block.stream}, arenas.size());
    if (is_new) workload.is_private.push_back(trace.pools[i] != 0);
    workload.requests.push_back({rounds_unknowably ? block.bytes : block.requested_bytes(), arena->second,
                                 block.capture != 0, trace.roles.origin(block.stack).is_cudnn_workspace});
  }
  return arenas;
}

void add_operations(const CacheTrace& trace, std::map<ArenaKey, Workload::Arena> arenas, Workload& workload) {
  using Kind = Workload::Operation::Kind;
  using End = std::pair<Order, std::uint32_t>;
  std::priority_queue<End, std::vector<End>, std::greater<>> ends;
  std::vector<Workload::Operation>& operations = workload.operations;
  const auto free_until = [&](Order order) {
    for (; !ends.empty() && ends.top().first <= order; ends.pop())
      operations.push_back({Kind::give_back, ends.top().second});
  };
  auto release = trace.releases.begin();
  operations.reserve(2 * trace.blocks.size());
  // What happens after the last request cannot change any figure.
  for (std::uint32_t i = 0; i < trace.blocks.size(); ++i) {
    const TracedBlock& block = trace.blocks[i];
    for (; release != trace.releases.end() && release->order < block.order; ++release) {
      free_until(release->order);
      // A graph pool gives memory back only once its graphs are gone.
      for (auto arena = arenas.lower_bound({release->pool, 0});
           release->pool != 0 && arena != arenas.end() && arena->first.first == release->pool;
           arena = arenas.erase(arena))
        operations.push_back({Kind::abandon_arena, arena->second});
      operations.push_back({release->was_forced ? Kind::forced_empty : Kind::empty_cache});
    }
    free_until(block.order);
    operations.push_back({Kind::take, i});
    if (block.end_order != TracedBlock::never) ends.emplace(std::max(block.end_order, block.order + 1), i);
  }
}

/// A block of PyTorch's includes any remainder that was too small to be split off, and an older recording
/// does not say how large that was. Where the same stack also got a slightly smaller block, that one shows
/// what it asked for.
void remove_padding(const CacheTrace& trace, RecordedWorkload& recorded) {
  const std::uint64_t largest_padding = rules_of(trace.cache.kind).largest_padding;
  std::map<std::pair<StackId, std::uint64_t>, bool> is_exact;
  for (std::size_t i = 0; i < trace.blocks.size(); ++i) {
    if (trace.blocks[i].knows_padding) recorded.may_be_padded[i] = false;
    if (!trace.blocks[i].knows_padding && trace.blocks[i].bytes > largest_padding)
      is_exact[{trace.blocks[i].stack, trace.blocks[i].bytes}] |= !recorded.may_be_padded[i];
  }
  for (std::size_t i = 0; i < trace.blocks.size(); ++i) {
    if (!recorded.may_be_padded[i] || trace.blocks[i].bytes <= largest_padding) continue;
    const TracedBlock& block = trace.blocks[i];
    // The nearest exact size is taken or, failing that, the lowest size within reach.
    auto size = is_exact.find({block.stack, block.bytes});
    const auto lowest = is_exact.lower_bound({block.stack, block.bytes - largest_padding});
    while (!size->second && size != lowest) --size;
    recorded.workload.requests[i].bytes = size->first.second;
    recorded.may_be_padded[i] = !size->second;
  }
}

}  // namespace

RecordedWorkload workload_of(const CacheTrace& trace) {
  RecordedWorkload recorded;
  Workload& workload = recorded.workload;
  const auto arenas = add_requests(trace, workload);
  add_operations(trace, arenas, workload);
  recorded.arenas.resize(arenas.size());
  for (const auto& [key, arena] : arenas) recorded.arenas[arena] = key;
  recorded.may_be_padded.resize(trace.blocks.size());
  if (trace.cache.kind == CacheKind::none) return recorded;
  for (const DriverBlockRecord& segment : trace.segments) {
    if (!segment.is_mapped || trace.cache.kind == CacheKind::arena)
      workload.recorded_segments.push_back({segment.bytes, segment.address});
  }
  if (trace.cache.kind == CacheKind::stream_ordered) {
    for (const TracedBlock& block : trace.blocks) workload.recorded_addresses.push_back(block.address);
    recorded.replayed_reserve = endless_reserve(workload, trace.cache);
    return recorded;
  }
  RecordedReplay replay = replay_as_recorded(workload, trace.cache);
  recorded.replayed_reserve = replay.reserved_peak;
  recorded.may_be_padded = std::move(replay.may_be_padded);
  if (rules_of(trace.cache.kind).largest_padding != 0) remove_padding(trace, recorded);
  return recorded;
}

}  // namespace memtally
