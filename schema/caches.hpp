// The in-use layer: blocks that allocators inside the program cut out of what the driver gave them.
#pragma once

#include <map>
#include <set>
#include <span>
#include <vector>

#include "schema/account.hpp"
#include "schema/event.hpp"

namespace memtally {

/// A stretch of the driver's memory from which an allocator cuts blocks.
struct Segment {
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  DeviceId device = no_device;
  TextId pool = 0;
  bool is_mapping = false;  ///< A block may then run on into the next one.
};

struct CutBlock {
  event::BlockTaken taken{};  ///< With the time as booked, and its GPU and pool filled in.
  Order order = 0;
  Time end = 0;
  Order free_order = 0;
  std::size_t place_in_begun = 0;  ///< Until it is stored.
  bool stored = false;
};

/// How a pool's memory lay when it refused a request.
struct CacheLayout {
  /// A site's live blocks, and the idle memory next to them, which they keep from going back to the driver.
  struct Pin {
    StackId stack = 0;
    Amount amount{};
    std::uint64_t idle_bytes = 0;
  };
  static constexpr std::size_t most_pins = 32;

  Order order = 0;
  std::uint64_t in_use_bytes = 0;
  std::uint64_t idle_bytes = 0;
  std::uint64_t largest_idle_bytes = 0;
  bool is_expandable = false;
  std::uint32_t driver_refusals = 0;
  std::vector<Pin> pins{};  ///< By idle bytes, largest first.
};

/// Part of the ledger. Neither blocks nor segments overlap their like, and a GPU's idle account always holds
/// the bytes of its segments that no block covers.
///
/// No allocator tells which of the driver's blocks are its own, so each becomes a segment when the first
/// block is cut from it.
struct Caches {
  std::map<std::uint64_t, CutBlock> blocks{};
  std::map<std::uint64_t, Segment> segments{};
  std::set<std::pair<DeviceId, TextId>> pools{};

  // What has happened since forget_changes().
  std::vector<CutBlock> ended{};
  std::vector<CutBlock*> begun{};  ///< And still live.
  std::set<std::uint64_t> changed_segments{};
  std::vector<CacheLayout> layouts{};
  bool has_new_pools = false;

  /// How many of these bytes lie in segments.
  [[nodiscard]] std::uint64_t covered(std::uint64_t address, std::uint64_t bytes) const;
  /// `beneath` is the driver's memory under the block, and is needed unless segments cover that already.
  /// Both return how many blocks they found that came or went unseen.
  std::uint64_t take(Accounts& accounts, event::BlockTaken taken, std::span<const Segment> beneath,
                     Order order);
  std::uint64_t give_back(Accounts& accounts, const event::BlockReturned& returned, Order order);

  void open_arena(Accounts& accounts, const Segment& arena, Time time);
  /// Ends the segments that start in a range, and the blocks in them.
  void drop(Accounts& accounts, std::uint64_t address, std::uint64_t bytes, Time time, Order order);

  void note_layout(const event::Failure& failure, Order order);
  void forget_changes();

 private:
  using Blocks = std::map<std::uint64_t, CutBlock>;

  /// These two return by how much the idle bytes rise.
  std::uint64_t add_segment(const Segment& segment);
  std::uint64_t end_block(Accounts& accounts, Blocks::iterator& block, Time time, Order order);
};

}  // namespace memtally
