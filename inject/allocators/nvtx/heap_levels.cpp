#include "inject/allocators/nvtx/heap_levels.hpp"

#include <algorithm>

namespace memtally {

event::HeapLevel HeapLevels::add(std::uint64_t address, std::uint64_t bytes) {
  constexpr event::HeapLevel highest = event::BlockTaken::resized - 1;
  const std::scoped_lock lock(mutex_);
  event::HeapLevel around = event::process_heap_level;
  for (const auto& [level, heaps] : sizes_) {
    const auto next = heaps.upper_bound(address);
    if (next == heaps.begin()) continue;
    const auto& [start, size] = *std::prev(next);
    if (bytes <= size && address - start <= size - bytes) around = level;
  }
  const auto level = static_cast<event::HeapLevel>(std::min<int>(around + 1, highest));
  sizes_[level][address] = bytes;
  return level;
}

void HeapLevels::remove(std::uint64_t address, event::HeapLevel level) {
  const std::scoped_lock lock(mutex_);
  sizes_[level].erase(address);
}

}  // namespace memtally
