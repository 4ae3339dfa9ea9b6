// A process's blocks, ranges and launches one by one, as Recording::for_each_step() gives them.
#pragma once

#include <algorithm>
#include <optional>

#include "schema/ledger/account.hpp"

namespace memtally {

/// Something that has a start and may have an end: a block, a named range or a launch.
struct Activity {
  enum class Type : std::uint8_t { block, range, launch };

  Type type = Type::block;
  Layer layer = Layer::allocated;
  MemoryKind kind = MemoryKind::device;  ///< For a launch, this is `graph` if a graph was launched.
  DeviceId device = no_device;
  StackId stack = 0;
  std::uint64_t bytes = 0;
  std::uint64_t address = 0;
  Time start = 0;
  Time end = 0;  ///< This is 0 for a launch, and for a block or range that never ended.
  Order order = 0;
  Order end_order = 0;
  Time call_time = 0;
  /// This names the range, kernel, static variable or pool. For any other block it names the driver call.
  TextId name = 0;
  std::uint32_t thread = 0;
  std::uint32_t stream = 0;   ///< This is set for launches, and for blocks in the in-use layer.
  std::uint32_t capture = 0;  ///< As in event::BlockStream.
  TextId label = 0;           ///< These three are as in event::BlockTaken.
  bool grad_enabled = false;
  std::optional<std::uint32_t> padding{};

  [[nodiscard]] AccountKey account() const { return {layer, device}; }
  /// Returns the part of `bytes` that is known to be padding.
  [[nodiscard]] std::uint64_t padding_bytes() const {
    return std::min<std::uint64_t>(padding.value_or(0), bytes);
  }
};

/// The start or the end of an Activity.
struct HistoryStep {
  const Activity& activity;
  bool ends;

  [[nodiscard]] Time time() const { return ends ? activity.end : activity.start; }
  [[nodiscard]] Order order() const { return ends ? activity.end_order : activity.order; }
};

/// Which activities to visit. Only `everything` includes launches.
enum class HistoryScope : std::uint8_t { ranges, blocks_and_ranges, everything };

/// Most of the time of a walk goes into reading the columns of blocks in the in-use layer. `brief` reads only
/// their device, stack, bytes, times, orders and label.
enum class BlockColumns : std::uint8_t { all, brief };

}  // namespace memtally
