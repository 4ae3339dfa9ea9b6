// What the models of allocators have in common.
#pragma once

#include <algorithm>
#include <memory>

#include "schema/events/allocators.hpp"
#include "tools/simulate/cache_settings.hpp"
#include "tools/simulate/chunks.hpp"
#include "tools/simulate/workload.hpp"

namespace memtally {

/// How an allocator turns requests into segments, which are what it takes from the driver.
struct CacheRules {
  /// Requests up to this size have free lists of their own, and share segments of `small_segment` bytes.
  std::uint64_t largest_small = 0;
  std::uint64_t small_segment = 0;
  /// Larger requests below this size share segments of `medium_segment` bytes.
  std::uint64_t smallest_large = 0;
  std::uint64_t medium_segment = 0;
  /// Any other request gets a segment of its own size, rounded up to a multiple of this.
  std::uint64_t large_rounding = 0;
  /// An idle block that is not small is split only if more than this remains.
  std::uint64_t largest_padding = 0;

  [[nodiscard]] std::uint64_t segment_for(std::uint64_t bytes) const {
    if (bytes <= largest_small) return small_segment;
    return bytes < smallest_large ? medium_segment : round_up(bytes, large_rounding);
  }
};

/// `kind` must be one of those that have segments.
const CacheRules& rules_of(CacheKind kind);

/// A cache with a limit on what it may take from the driver.
class CacheModel {
 public:
  CacheModel(const Workload& workload, const CacheRules& rules, const CacheSettings& settings,
             std::uint64_t limit);
  CacheModel(const CacheModel&) = delete;
  CacheModel& operator=(const CacheModel&) = delete;
  virtual ~CacheModel() = default;

  /// Returns Chunks::none if the request cannot be served even after idle memory has been released.
  Chunks::Id take(const Workload::Request& request);
  void give_back(Chunks::Id chunk);
  /// Gives the driver all the idle memory that it can take, except that of private arenas.
  void release_idle();
  void abandon(Workload::Arena arena);

  [[nodiscard]] std::uint64_t peak_reserved() const { return peak_reserved_; }
  /// Returns the lowest limit under which all that was granted so far would have been granted too.
  [[nodiscard]] std::uint64_t limit_used() const { return limit_used_; }
  /// Returns whether a block that was just taken fills its gap, so that it may be larger than what was asked
  /// for.
  [[nodiscard]] bool may_be_padded(Chunks::Id block) const {
    const Chunks::Chunk& chunk = chunks_[block];
    return !should_split(chunk, chunk.bytes - 1) && chunks_[chunk.next].state != Chunks::State::idle;
  }

 protected:
  /// Returns the idle chunk that the allocator would pick, or none.
  [[nodiscard]] virtual Chunks::Id find_idle(std::uint32_t list, std::uint64_t bytes) const = 0;
  /// Takes more memory from the driver, and returns a chunk of at least `bytes`.
  virtual Chunks::Id grow(std::uint32_t list, std::uint64_t bytes) = 0;
  [[nodiscard]] virtual bool should_split(const Chunks::Chunk& chunk, std::uint64_t bytes) const = 0;
  [[nodiscard]] virtual bool can_release(const Chunks::Chunk& chunk) const = 0;
  virtual void release(Chunks::Id chunk) = 0;
  /// Releases as little as may be enough for a request, before the cache resorts to releasing everything.
  virtual void release_some(std::uint32_t /*list*/, std::uint64_t /*bytes*/) {}

  /// Each arena has two free lists, of which the second is for small requests.
  static bool is_small(std::uint32_t list) { return list % 2 != 0; }

  const Workload& workload_;
  const CacheRules& rules_;
  const CacheSettings settings_;
  Chunks chunks_;
  std::uint64_t reserved_ = 0;
  std::uint64_t limit_;
  std::uint64_t limit_used_ = 0;

 private:
  Chunks::Id grow_within_limit(const Workload::Request& request, std::uint32_t list, std::uint64_t bytes);

  std::uint64_t peak_reserved_ = 0;
  std::vector<bool> is_private_;
  /// These chunks could be released when they became idle, so that a release need not look at all idle
  /// chunks.
  std::vector<Chunks::Id> releasable_;
  std::vector<bool> is_listed_as_releasable_;
};

/// A cache that takes whole segments from the driver, and can give back only those that are wholly idle.
std::unique_ptr<CacheModel> make_segment_cache(const Workload& workload, const CacheRules& rules,
                                               const CacheSettings& settings, std::uint64_t limit);
/// A cache that takes one region or a few, and keeps them.
std::unique_ptr<CacheModel> make_arena_cache(const Workload& workload, const CacheRules& rules,
                                             const CacheSettings& settings, std::uint64_t limit);
/// A cache that maps pages into one long range of addresses, and can give back any page that is idle.
std::unique_ptr<CacheModel> make_expandable_cache(const Workload& workload, const CacheRules& rules,
                                                  const CacheSettings& settings, std::uint64_t limit);

}  // namespace memtally
