// The in-use layer, which holds the blocks that allocators inside the program hand out. They take them from
// segments, which are ranges of memory that they got from the driver.
#pragma once

#include <map>
#include <set>
#include <span>
#include <vector>

#include "schema/events/event.hpp"
#include "schema/ledger/account.hpp"
#include "schema/ledger/nested_regions.hpp"
#include "schema/ledger/segments.hpp"

namespace memtally {

/// A block that an allocator inside the program has handed out, such as a tensor.
struct PoolBlock {
  /// Its time is the one that the account gave it, and its GPU and pool are filled in.
  event::BlockTaken taken{};
  Order order = 0;
  Time end = 0;
  Order free_order = 0;
  std::size_t place_in_begun = 0;  ///< Its index in Caches::begun, which is valid until it is stored.
  bool stored = false;
};

inline std::uint64_t size_of(const PoolBlock& block) { return block.taken.bytes; }

/// When a caching allocator refuses a request, up to this many of the driver's refusals before it count as
/// its own attempts. PyTorch and CuPy make up to three.
inline constexpr std::uint32_t max_cache_attempts = 8;

/// How a pool's memory was laid out when it refused a request.
struct CacheLayout {
  /// A site's live blocks, and the idle memory next to them, which they keep from going back to the driver.
  struct FragmentingSite {
    StackId stack = 0;
    Amount amount{};
    std::uint64_t idle_bytes = 0;
  };
  static constexpr std::size_t max_fragmenting_sites = 32;

  Order order = 0;
  std::uint64_t in_use_bytes = 0;
  std::uint64_t idle_bytes = 0;
  std::uint64_t largest_idle_bytes = 0;
  bool is_expandable = false;
  std::uint32_t driver_refusals = 0;
  std::vector<FragmentingSite> fragmenting_sites{};  ///< Those with the most idle bytes come first.
};

/// The ledger's state for the in-use layer. No two blocks overlap, nor do two segments, and a GPU's idle
/// account always holds the bytes of its segments that no block covers.
///
/// No allocator tells which of the driver's blocks are its own, so each becomes a segment when the first
/// block is cut from it.
///
/// Blocks end when the memory under them is freed, but not when it is unmapped: a program may put its pool to
/// sleep, and later map new memory at the same addresses. Meanwhile its segments are neither in use nor idle.
struct Caches {
  std::map<std::uint64_t, PoolBlock> blocks{};
  SegmentMap segments{};
  SegmentMap unmapped{};
  std::vector<std::uint64_t>
      /// The addresses of unmapped segments, until it is known whether they are asleep or given up.
      just_unmapped{};
  NestedRegions regions{};
  std::set<std::pair<DeviceId, TextId>> pools{};

  // What has happened since forget_changes().
  std::vector<PoolBlock> ended{};
  std::vector<PoolBlock*> begun{};  ///< This holds only those that are still live.
  std::vector<CacheLayout> layouts{};
  bool has_new_pools = false;

  /// Returns how many bytes of this range lie in segments.
  [[nodiscard]] std::uint64_t covered(std::uint64_t address, std::uint64_t bytes) const;
  /// `beneath` is the driver's memory under the block, and may be empty if segments cover that already. Both
  /// functions return how many blocks they found whose allocation or free was never recorded.
  std::uint64_t take(Accounts& accounts, event::BlockTaken taken, std::span<const Segment> beneath,
                     Order order);
  std::uint64_t give_back(Accounts& accounts, const event::BlockReturned& returned, Order order);

  /// `beneath` is the driver's memory under the arena, and is not empty.
  void open_arena(Accounts& accounts, const event::Arena& arena, std::span<const Segment> beneath);
  void close_arena(Accounts& accounts, const event::Arena& arena, Order order);
  /// Ends the segments in a range of memory that has been freed, and the blocks in them.
  void drop(Accounts& accounts, std::uint64_t address, std::uint64_t bytes, Time time, Order order);
  void unmap(Accounts& accounts, std::uint64_t address, std::uint64_t bytes, Time time);
  void map(Accounts& accounts, std::uint64_t address, std::uint64_t bytes, Time time);
  /// The driver has handed out this range again, so the sleeping segments in it will never be mapped back.
  void reuse(Accounts& accounts, std::uint64_t address, std::uint64_t bytes, Time time, Order order);

  void note_layout(const event::Failure& failure, Order order);
  void forget_changes();

 private:
  using Blocks = std::map<std::uint64_t, PoolBlock>;

  void judge_unmapped();
  [[nodiscard]] const Segment* home_of(std::uint64_t address, std::span<const Segment> beneath) const;

  /// These two return by how much the idle bytes rise.
  std::uint64_t add_segment(const Segment& segment);
  std::uint64_t end_block(Accounts& accounts, Blocks::iterator& block, Time time, Order order);
};

}  // namespace memtally
