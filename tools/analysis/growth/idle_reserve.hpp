// Explains why a cache keeps taking segments from the driver although its blocks do not need them.
#pragma once

#include <span>
#include <vector>

#include "schema/query/records.hpp"
#include "tools/analysis/growth/growth.hpp"

namespace memtally {

/// A segment that was taken while the reserve grew, as it was at the end of that growth.
struct GrownSegment {
  std::uint64_t bytes = 0;
  SegmentRequest request{};
  std::map<StackId, std::uint64_t> live{};  ///< The bytes that each stack's live blocks have in it.
  bool serves_later_capture =
      false;  ///< It holds a block of another capture than the one that it was taken for.

  [[nodiscard]] std::uint64_t idle_bytes() const;
};

struct IdleCause {
  GrowthKind kind = GrowthKind::unexplained;
  std::uint64_t holders = 0;                  ///< The number of streams or pools.
  std::map<StackId, Amount> idle_by_stack{};  ///< The stacks to blame.
};

/// `segments` are in the order in which they were taken, and there is at least one.
IdleCause cause_of_idle(std::span<const GrownSegment> segments, bool has_several_streams);

}  // namespace memtally
