// The stretches of the driver's memory from which allocators inside the program cut their blocks.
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
    asleep,                ///< Unmapped, and expected back.
    just_unmapped_idle,    ///< Unmapped since the last block came or went, with no block in it.
    just_unmapped_in_use,  ///< The same, under a live block.
  };

  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  DeviceId device = no_device;
  TextId pool = 0;
  bool is_mapping = false;  ///< A block may then run on into the next one. False for an arena.
  event::HeapLevel level = event::no_heap_level;  ///< That of an arena.
  State state = State::mapped;
};

inline std::uint64_t size_of(const Segment& segment) { return segment.bytes; }

/// Segments that do not overlap.
struct SegmentMap {
  std::map<std::uint64_t, Segment> by_address{};
  std::set<std::uint64_t> changed{};  ///< The addresses whose rows are out of date.

  /// False, with nothing changed, if it is empty or overlaps another.
  bool add(const Segment& segment);
  /// Removes and returns what lies within a range. What a segment has outside it stays.
  std::vector<Segment> cut_out(std::uint64_t address, std::uint64_t bytes);
};

}  // namespace memtally
