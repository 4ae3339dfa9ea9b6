#include "tools/analysis/segments.hpp"

namespace memtally {

bool SegmentFinder::is_segment(const DeviceSummary& device, const Activity& block) {
  if (!device.has_caching_pool() || requests_.contains(block.order)) return true;
  const auto [known, is_new] = feeds_cache_.try_emplace({device.record.id, block.stack});
  if (is_new) known->second = device.feeds_cache(stacks_.read(block.stack));
  return known->second;
}

CacheSegment SegmentFinder::describe(const Activity& block) {
  const auto [name, is_new] = is_mapping_call_.try_emplace(block.name);
  if (is_new) name->second = stacks_.recording().text(block.name) == "cuMemCreate";
  const auto request = requests_.find(block.order);
  if (request == requests_.end()) return {block.stream, block.capture, name->second};
  return {request->second.stream, request->second.capture, name->second};
}

}  // namespace memtally
