// PyTorch's default allocator and CuPy's pool: the best fit by size and then by address, in segments of fixed
// size.
#include "tools/simulate/cache_model.hpp"

namespace memtally {
namespace {

class SegmentCache final : public CacheModel {
 public:
  using CacheModel::CacheModel;

 private:
  [[nodiscard]] Chunks::Id find_idle(std::uint32_t list, std::uint64_t bytes) const override {
    const Chunks::Id best = chunks_.best_fit(list, bytes);
    if (best == Chunks::none) return best;
    // A block that is too large to be split serves only requests of nearly its own size.
    const std::uint64_t too_large =
        bytes < settings_.max_split_bytes ? settings_.max_split_bytes : bytes + rules_.medium_segment;
    return chunks_[best].bytes < too_large ? best : Chunks::none;
  }

  Chunks::Id grow(std::uint32_t list, std::uint64_t bytes) override {
    const std::uint64_t size = rules_.segment_for(bytes);
    reserved_ += size;
    return chunks_.add_segment(list, address_for(size), size);
  }

  /// Once a replay has left the recorded run's path, each new segment lies below all others, as the driver's
  /// mostly do.
  std::uint64_t address_for(std::uint64_t size) {
    const std::vector<Workload::Segment>& recorded = workload_.recorded_segments;
    if (next_recorded_ < recorded.size() && recorded[next_recorded_].bytes == size) {
      lowest_address_ = std::min(lowest_address_, recorded[next_recorded_].address);
      return recorded[next_recorded_++].address;
    }
    next_recorded_ = recorded.size();
    return lowest_address_ -= size;
  }

  [[nodiscard]] bool should_split(const Chunks::Chunk& chunk, std::uint64_t bytes) const override {
    if (is_small(chunk.list)) return chunk.bytes > bytes;
    return bytes < settings_.max_split_bytes && chunk.bytes - bytes > rules_.largest_padding;
  }

  [[nodiscard]] bool can_release(const Chunks::Chunk& chunk) const override {
    return chunk.previous == Chunks::none && chunk.next == Chunks::none;
  }

  void release(Chunks::Id chunk) override {
    reserved_ -= chunks_[chunk].bytes;
    chunks_.remove_segment(chunk);
  }

  /// Releases the smallest block that is too large to be split and covers the request. If there is none, it
  /// releases such blocks from the largest down, until together they cover it.
  void release_some(std::uint32_t list, std::uint64_t bytes) override {
    const Chunks::List& idle = chunks_.idle(list);
    const std::uint64_t wanted = std::max(bytes, settings_.max_split_bytes);
    for (const std::uint64_t before = reserved_; before - reserved_ < wanted && !idle.empty();) {
      auto chosen = idle.lower_bound({.bytes = wanted});
      if (chosen == idle.end()) --chosen;
      if (chosen->bytes < settings_.max_split_bytes || !can_release(chunks_[chosen->id])) return;
      release(chosen->id);
    }
  }

  std::size_t next_recorded_ = 0;
  std::uint64_t lowest_address_ = std::uint64_t{1} << 62U;
};

}  // namespace

std::unique_ptr<CacheModel> make_segment_cache(const Workload& workload, const CacheRules& rules,
                                               const CacheSettings& settings, std::uint64_t limit) {
  return std::make_unique<SegmentCache>(workload, rules, settings, limit);
}

}  // namespace memtally
