// A segment is a range of the driver's memory from which an allocator inside the program hands out blocks.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "schema/events/event.hpp"

namespace memtally {

struct Segment {
  /// The numbers are part of the recording format.
  enum class State : std::uint8_t {
    mapped,
    asleep,                ///< It is unmapped, and is expected to be mapped again.
    just_unmapped_idle,    ///< It was unmapped after the latest event of a block, and held no block.
    just_unmapped_in_use,  ///< It was unmapped after the latest event of a block, and held a live one.
  };

  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  DeviceId device = no_device;
  TextId pool = 0;
  /// A block may extend from one mapping into the next. This is false for an arena.
  bool is_mapping = false;
  event::HeapLevel level = event::no_heap_level;  ///< Only an arena has a level.
  State state = State::mapped;
};

inline std::uint64_t size_of(const Segment& segment) { return segment.bytes; }

/// Segments that do not overlap.
struct SegmentMap {
  std::map<std::uint64_t, Segment> by_address{};
  std::set<std::uint64_t> changed{};  ///< The addresses whose rows are out of date.

  /// Returns false, and changes nothing, if the segment is empty or overlaps another.
  bool add(const Segment& segment);
  /// Removes and returns what lies within a range. What a segment has outside it stays.
  std::vector<Segment> cut_out(std::uint64_t address, std::uint64_t bytes);
};

}  // namespace memtally
