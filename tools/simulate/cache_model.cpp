#include "tools/simulate/cache_model.hpp"

#include <utility>

namespace memtally {

const CacheRules& rules_of(CacheKind kind) {
  static constexpr CacheRules size_classes{.largest_small = mebibyte,
                                           .small_segment = 2 * mebibyte,
                                           .smallest_large = 10 * mebibyte,
                                           .medium_segment = 20 * mebibyte,
                                           .large_rounding = 2 * mebibyte,
                                           .largest_padding = mebibyte};
  static constexpr CacheRules exact_segments{.large_rounding = 1};
  return kind == CacheKind::size_classes ? size_classes : exact_segments;
}

CacheModel::CacheModel(const Workload& workload, const CacheRules& rules, const CacheSettings& settings,
                       std::uint64_t limit)
    : workload_(workload),
      rules_(rules),
      settings_(settings),
      chunks_(2 * workload.is_private.size()),
      limit_(limit),
      is_private_(workload.is_private) {}

Chunks::Id CacheModel::take(const Workload::Request& request) {
  const std::uint64_t bytes = settings_.rounded(request.bytes);
  const std::uint32_t list = 2 * request.arena + (bytes <= rules_.largest_small ? 1 : 0);
  Chunks::Id block = find_idle(list, bytes);
  if (block == Chunks::none) block = grow_within_limit(request, list, bytes);
  if (block == Chunks::none) return block;
  chunks_.claim(block);
  if (should_split(chunks_[block], bytes)) give_back(chunks_.split(block, bytes));
  return block;
}

Chunks::Id CacheModel::grow_within_limit(const Workload::Request& request, std::uint32_t list,
                                         std::uint64_t bytes) {
  // PyTorch holds the size of a whole new segment against its limit, even where it would map fewer pages.
  const auto demand = [&] { return reserved_ + rules_.segment_for(bytes); };
  if (demand() > limit_) release_some(list, bytes);
  if (demand() > limit_ && !request.is_captured) release_idle();
  if (demand() > limit_) return Chunks::none;
  limit_used_ = std::max(limit_used_, demand());
  const Chunks::Id chunk = grow(list, bytes);
  peak_reserved_ = std::max(peak_reserved_, reserved_);
  return chunk;
}

void CacheModel::give_back(Chunks::Id chunk) {
  chunks_.settle(chunk, Chunks::State::idle);
  if (!can_release(chunks_[chunk])) return;
  if (is_listed_as_releasable_.size() <= chunk) is_listed_as_releasable_.resize(2 * std::size_t{chunk});
  if (!is_listed_as_releasable_[chunk]) releasable_.push_back(chunk);
  is_listed_as_releasable_[chunk] = true;
}

void CacheModel::release_idle() {
  for (const Chunks::Id id : std::exchange(releasable_, {})) {
    is_listed_as_releasable_[id] = false;
    const Chunks::Chunk& chunk = chunks_[id];
    if (chunk.state == Chunks::State::idle && !is_private_[chunk.list / 2] && can_release(chunk)) release(id);
  }
}

void CacheModel::abandon(Workload::Arena arena) {
  is_private_[arena] = false;
  for (const std::uint32_t list : {2 * arena, 2 * arena + 1}) {
    for (const Chunks::Entry& entry : std::vector(chunks_.idle(list).begin(), chunks_.idle(list).end())) {
      chunks_.claim(entry.id);
      give_back(entry.id);
    }
  }
}

}  // namespace memtally
