#pragma once

#include <vector>

#include "schema/events/ring.hpp"

/// A ring on the heap.
struct MemoryRing {
  explicit MemoryRing(std::size_t capacity,
                      std::chrono::milliseconds patience = std::chrono::milliseconds(20))
      : slots(capacity), ring(counters, slots, patience) {}

  memtally::RingCounters counters{};
  std::vector<memtally::Slot> slots;
  memtally::Ring ring;
};
