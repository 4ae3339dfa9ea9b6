#include "schema/ledger/nested_regions.hpp"

#include <algorithm>

#include "schema/ledger/spans.hpp"

namespace memtally {
namespace {

bool encloses(const event::BlockTaken& outer, std::uint64_t address, std::uint64_t bytes) {
  return outer.address <= address && end_of(address, bytes) <= end_of(outer.address, outer.bytes);
}

}  // namespace

bool NestedRegions::absorb(const event::BlockTaken& outer, const event::BlockTaken& taken) {
  const auto found = levels.find(outer.address);
  if (found == levels.end() || taken.level == event::no_heap_level ||
      !encloses(outer, taken.address, taken.bytes))
    return false;
  std::vector<event::HeapLevel>& stack = found->second;
  const bool is_at_start = taken.address == outer.address;
  if (taken.level == event::BlockTaken::resized) return !is_at_start || stack.size() > 1;

  // A heap's regions do not overlap, so one that does replaces the other. Only the heap of the whole process
  // may serve several pools.
  const bool is_shared_heap = taken.level == event::process_heap_level;
  if (taken.level == stack.front() && (!is_shared_heap || taken.bytes == outer.bytes)) return false;
  if (!is_at_start) return true;
  if (!is_shared_heap) stack.erase(std::find(stack.begin() + 1, stack.end(), taken.level), stack.end());
  stack.push_back(taken.level);
  changed.insert(outer.address);
  return true;
}

bool NestedRegions::absorb(const event::BlockTaken& outer, const event::BlockReturned& returned) {
  const auto found = levels.find(outer.address);
  if (found == levels.end()) return false;
  std::vector<event::HeapLevel>& stack = found->second;
  const auto end_regions_from = [&](auto first) {
    stack.erase(first, stack.end());
    changed.insert(outer.address);
    return true;
  };
  if (returned.is_reset != 0) {
    if (stack.front() >= returned.level || !encloses(outer, returned.address, returned.length)) return false;
    const auto is_reset = [&](event::HeapLevel level) { return level >= returned.level; };
    return end_regions_from(std::ranges::find_if(stack, is_reset));
  }
  const auto is_meant = [&](event::HeapLevel level) {
    return returned.level == event::no_heap_level || level == returned.level;
  };
  const auto innermost = std::find_if(stack.rbegin(), stack.rend(), is_meant);
  // An inner pool may return a region late, after the block that it lay in has been replaced.
  if (innermost == stack.rend()) return true;
  const auto meant = std::prev(innermost.base());
  return meant != stack.begin() && end_regions_from(meant);
}

std::vector<event::HeapLevel> NestedRegions::at(std::uint64_t address) const {
  const auto found = levels.find(address);
  return found != levels.end() ? found->second : std::vector<event::HeapLevel>();
}

void NestedRegions::set(std::uint64_t address, std::vector<event::HeapLevel> stack) {
  if (stack.empty()) return;
  levels[address] = std::move(stack);
  changed.insert(address);
}

void NestedRegions::forget(std::uint64_t address) {
  if (levels.erase(address) != 0) changed.insert(address);
}

}  // namespace memtally
