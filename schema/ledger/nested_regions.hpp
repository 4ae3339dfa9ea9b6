#pragma once

#include <map>
#include <set>
#include <vector>

#include "schema/events/event.hpp"

namespace memtally {

/// NVTX pools may nest: an inner pool hands out regions from a block of an outer pool. Only the outermost
/// block counts as in use, and this class tells its events from those of the regions within it.
///
/// Most inner regions are recognised by their address alone. Only those that start where the outer block does
/// could be mistaken for it, so only those are remembered. A call that names no heap is taken to mean the
/// innermost region at its address.
struct NestedRegions {
  /// For each outer block's address, this has the level of its heap, and then those of the regions that start
  /// there.
  std::map<std::uint64_t, std::vector<event::HeapLevel>> levels{};
  std::set<std::uint64_t> changed{};  ///< The addresses whose rows are out of date.

  /// Both return true if the event concerns a region within the live block `outer`, which then stays as it
  /// is.
  bool absorb(const event::BlockTaken& outer, const event::BlockTaken& taken);
  bool absorb(const event::BlockTaken& outer, const event::BlockReturned& returned);

  /// Returns the levels at an address. A block keeps them when it is resized.
  [[nodiscard]] std::vector<event::HeapLevel> at(std::uint64_t address) const;
  void set(std::uint64_t address, std::vector<event::HeapLevel> stack);
  void forget(std::uint64_t address);
};

}  // namespace memtally
