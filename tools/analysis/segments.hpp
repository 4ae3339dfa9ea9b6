#pragma once

#include <unordered_map>

#include "schema/query/history.hpp"
#include "tools/analysis/summary.hpp"

namespace memtally {

/// A block of the driver's from which an allocator inside the program cuts its own.
struct CacheSegment {
  std::uint32_t stream = 0;  ///< These two are those of the request for which it was taken.
  std::uint32_t capture = 0;
  bool is_mapped = false;  ///< Neighbouring mappings are one expandable segment.
};

/// Tells segments from the other blocks of the allocated layer.
class SegmentFinder {
 public:
  SegmentFinder(StackReader& stacks, std::int64_t process_key)
      : stacks_(stacks), requests_(stacks.recording().segment_requests(process_key)) {}

  /// On a GPU without a cache, any block may be one.
  bool is_segment(const DeviceSummary& device, const Activity& block);
  CacheSegment describe(const Activity& block);

 private:
  StackReader& stacks_;
  std::map<Order, SegmentRequest> requests_;
  std::map<std::pair<DeviceId, StackId>, bool> feeds_cache_;
  std::unordered_map<TextId, bool> is_mapping_call_;
};

}  // namespace memtally
