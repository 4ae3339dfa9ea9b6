// The allocator of XLA and TensorFlow: the best fit by size and then by address, in regions that are never
// given back.
#include <bit>

#include "tools/simulate/cache_model.hpp"

namespace memtally {
namespace {

class ArenaCache final : public CacheModel {
 public:
  using CacheModel::CacheModel;

 private:
  [[nodiscard]] Chunks::Id find_idle(std::uint32_t list, std::uint64_t bytes) const override {
    return chunks_.best_fit(list, bytes);
  }

  /// Regions that are taken on demand are powers of two. So a first one of another size is a preallocation,
  /// which takes all that the limit allows.
  [[nodiscard]] bool preallocates() const {
    return !workload_.recorded_segments.empty() &&
           !std::has_single_bit(workload_.recorded_segments.front().bytes);
  }

  Chunks::Id grow(std::uint32_t list, std::uint64_t bytes) override {
    if (reserved_ == 0 && preallocates())
      next_region_ = limit_ != UINT64_MAX ? limit_ : workload_.recorded_segments.front().bytes;
    const bool is_large_enough = next_region_ >= bytes;
    while (next_region_ < bytes) next_region_ *= 2;
    const std::uint64_t size = std::min(next_region_, limit_ - reserved_);
    if (is_large_enough) next_region_ *= 2;
    reserved_ += size;
    limit_used_ = std::max(limit_used_, reserved_);
    return chunks_.add_segment(list, lowest_address_ -= size, size);
  }

  /// A block keeps its remainder unless that is as large as the block itself, or very large.
  [[nodiscard]] bool should_split(const Chunks::Chunk& chunk, std::uint64_t bytes) const override {
    constexpr std::uint64_t largest_remainder = 128 * mebibyte;
    return chunk.bytes - bytes >= std::min(bytes, largest_remainder);
  }

  [[nodiscard]] bool can_release(const Chunks::Chunk& /*chunk*/) const override { return false; }
  void release(Chunks::Id /*chunk*/) override {}

  std::uint64_t next_region_ = 2 * mebibyte;
  std::uint64_t lowest_address_ = std::uint64_t{1} << 62U;
};

}  // namespace

std::unique_ptr<CacheModel> make_arena_cache(const Workload& workload, const CacheRules& rules,
                                             const CacheSettings& settings, std::uint64_t limit) {
  return std::make_unique<ArenaCache>(workload, rules, settings, limit);
}

}  // namespace memtally
