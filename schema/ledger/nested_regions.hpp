#pragma once

#include <map>
#include <set>
#include <vector>

#include "schema/events/event.hpp"

namespace memtally {

/// Tells the events of an NVTX block that counts from those of the regions that inner pools cut out of it.
///
/// Inner regions count for nothing, and most are known by their address alone. Only those that start where
/// the outer block does could be mistaken for it, so only those are kept. A call that names no heap is taken
/// to mean the innermost region at its address.
struct NestedRegions {
  /// By the outer block's address: the level of its heap, and then those of the regions that start there.
  std::map<std::uint64_t, std::vector<event::HeapLevel>> levels{};
  std::set<std::uint64_t> changed{};  ///< The addresses whose rows are out of date.

  /// Both are true if the event concerns a region within the live block `outer`, which then stays as it is.
  bool absorb(const event::BlockTaken& outer, const event::BlockTaken& taken);
  bool absorb(const event::BlockTaken& outer, const event::BlockReturned& returned);

  /// What is known at an address, which a block keeps when it is resized.
  [[nodiscard]] std::vector<event::HeapLevel> at(std::uint64_t address) const;
  void set(std::uint64_t address, std::vector<event::HeapLevel> stack);
  void forget(std::uint64_t address);
};

}  // namespace memtally
