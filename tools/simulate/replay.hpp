// Replays a workload through the model of an allocator.
#pragma once

#include "schema/events/allocators.hpp"
#include "tools/simulate/cache_settings.hpp"
#include "tools/simulate/workload.hpp"

namespace memtally {

/// An allocator with its settings. With CacheKind::none, it keeps nothing idle.
struct Cache {
  CacheKind kind = CacheKind::none;
  CacheSettings settings{};
};

/// Returns the most that the cache reserves on a card that never runs out.
std::uint64_t endless_reserve(const Workload& workload, const Cache& cache);
bool runs_within(const Workload& workload, const Cache& cache, std::uint64_t limit);

struct CacheNeeds {
  std::uint64_t reserved_peak = 0;  ///< This is on a card that never runs out.
  std::uint64_t smallest_cache =
      0;  ///< The workload runs under this limit, and not under one that is 0.25% lower.
};
/// Fragmentation depends on when memory was released, so a workload may run under one limit and fail under a
/// higher one. The smallest cache lies above all the failures that are found, since no real card has exactly
/// the lucky size.
CacheNeeds needs_of(const Workload& workload, const Cache& cache);

struct RecordedReplay {
  std::uint64_t reserved_peak = 0;
  /// This says for each request whether its block may hold a remainder that was too small to be split off.
  std::vector<bool> may_be_padded{};
};
/// Replays the run as it was recorded, with the releases that a shortage of memory forced. The cache must
/// have segments.
RecordedReplay replay_as_recorded(const Workload& workload, const Cache& cache);

/// Returns the most bytes that the workload's requests hold at once.
std::uint64_t requested_peak(const Workload& workload);
/// Does the same with each fallback taken. No cache can do with less.
std::uint64_t least_needed(const Workload& workload);

}  // namespace memtally
