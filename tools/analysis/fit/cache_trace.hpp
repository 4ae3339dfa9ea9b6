// The blocks of a process's largest cache on one GPU, and what else a replay must know.
#pragma once

#include "tools/analysis/roles/classifier.hpp"
#include "tools/analysis/summary.hpp"
#include "tools/simulate/replay.hpp"

namespace memtally {

struct CacheTrace {
  /// The cache gave idle memory back to the driver.
  struct Release {
    Order order = 0;
    bool was_forced = false;  ///< It did so to serve a request, and not because the program asked.
    std::uint32_t pool = 0;   ///< This is the graph pool that the memory belonged to, or 0.
  };

  explicit CacheTrace(RoleClassifier its_roles) : roles(std::move(its_roles)) {}

  Cache cache{};  ///< With CacheKind::none, `blocks` are those of the driver.
  std::string name{};
  const AllocatorTraits* allocator = nullptr;  ///< This is null for a stream-ordered pool.
  std::uint32_t stream_ordered_pool = 0;
  std::string settings{};
  std::vector<std::string> ignored_settings{};

  std::vector<TracedBlock> blocks{};  ///< These are in the order in which they were taken.
  /// Where a framework takes each block from a stream-ordered pool, these are the blocks as it handed them
  /// out.
  std::vector<TracedBlock> tensors_in_pool{};
  /// This gives each block's graph pool. The ordinary memory is pool 0.
  std::vector<std::uint32_t> pools{};
  std::vector<DriverBlockRecord> segments{};
  std::vector<Release> releases{};
  RoleClassifier roles;

  /// This is set if the trace stops before the run does. Nothing after it is replayed.
  std::optional<Order> cut_at{};
  std::uint64_t recorded_reserve = 0;  ///< This and the next are the peaks up to there.
  std::uint64_t other_allocations = 0;

  [[nodiscard]] const std::vector<TracedBlock>& tensors() const {
    return allocator != nullptr ? blocks : tensors_in_pool;
  }
};

/// Reads the run up to an event, or as far as it has rows. `stacks` must outlive the result.
CacheTrace read_cache_trace(StackReader& stacks, const ProcessSummary& process, const DeviceSummary& device,
                            Order last, const ProgressCallback& on_progress);

/// Returns the most bytes that some blocks hold at once. Each has `order`, `end_order` and `bytes`.
template <class Block>
std::uint64_t peak_of_blocks(const std::vector<Block>& blocks) {
  std::vector<std::pair<Order, std::int64_t>> changes;
  for (const Block& block : blocks) {
    if (block.bytes == 0) continue;
    changes.emplace_back(block.order, static_cast<std::int64_t>(block.bytes));
    if (block.end_order != 0)
      changes.emplace_back(std::max(block.end_order, block.order + 1),
                           -static_cast<std::int64_t>(block.bytes));
  }
  std::ranges::sort(changes);
  std::uint64_t held = 0;
  std::uint64_t peak = 0;
  for (const auto& [order, change] : changes)
    peak = std::max(peak, held += static_cast<std::uint64_t>(change));
  return peak;
}

}  // namespace memtally
