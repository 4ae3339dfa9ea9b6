#pragma once

#include <map>
#include <tuple>
#include <unordered_map>

#include "schema/import/event_feed.hpp"
#include "schema/import/snapshot_contents.hpp"

namespace memtally {

/// Turns the frames in a snapshot of PyTorch's into a recording's tree of stacks.
class SnapshotStacks {
 public:
  SnapshotStacks(EventFeed& feed, ReadingAllowance& allowance);

  /// Returns 0 if there are no frames.
  StackId of_block(PickleValue frames);
  /// The innermost frame is that of PyTorch's allocator, as it is for a segment in a recording.
  StackId of_segment(PickleValue frames);

 private:
  StackId child_of(StackId parent, std::uint32_t module, std::string_view function, std::string_view file,
                   std::int32_t line);

  EventFeed& feed_;
  ReadingAllowance& allowance_;
  std::unordered_map<const void*, StackId> known_lists_;
  std::map<std::tuple<std::uint32_t, std::string_view, std::string_view, std::int32_t>, std::uint32_t>
      offsets_;
  std::map<std::pair<StackId, std::uint32_t>, StackId> nodes_;
};

}  // namespace memtally
