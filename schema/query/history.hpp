// A process's blocks, ranges and launches one by one, as Recording::for_each_step() gives them.
#pragma once

#include "schema/ledger/account.hpp"

namespace memtally {

/// A block's life, a named range or a launch.
struct Activity {
  enum class Type : std::uint8_t { block, range, launch };

  Type type = Type::block;
  Layer layer = Layer::allocated;
  MemoryKind kind = MemoryKind::device;  ///< For a launch, whether it was a graph's.
  DeviceId device = no_device;
  StackId stack = 0;
  std::uint64_t bytes = 0;
  std::uint64_t address = 0;
  Time start = 0;
  Time end = 0;  ///< 0 if it has none.
  Order order = 0;
  Order end_order = 0;
  Time call_time = 0;
  TextId name = 0;  ///< Of the range, kernel, static variable or pool; for any other block, of the call.
  std::uint32_t thread = 0;

  [[nodiscard]] AccountKey account() const { return {layer, device}; }
};

/// The start or the end of one.
struct HistoryStep {
  const Activity& activity;
  bool ends;

  [[nodiscard]] Time time() const { return ends ? activity.end : activity.start; }
  [[nodiscard]] Order order() const { return ends ? activity.end_order : activity.order; }
};

enum class HistoryScope : std::uint8_t { ranges, blocks_and_ranges, everything };

}  // namespace memtally
