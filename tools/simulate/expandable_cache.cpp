// PyTorch's expandable segments. Each free list has one range of addresses, into which pages are mapped as
// needed.
#include "tools/simulate/cache_model.hpp"

namespace memtally {
namespace {

class ExpandableCache final : public CacheModel {
 public:
  using CacheModel::CacheModel;

 private:
  using State = Chunks::State;

  [[nodiscard]] std::uint64_t page_of(std::uint32_t list) const {
    return is_small(list) ? rules_.small_segment : rules_.medium_segment;
  }

  /// Returns a chunk's size together with that of the unmapped range after it, into which it could grow.
  [[nodiscard]] std::uint64_t reach_of(Chunks::Id id) const {
    const Chunks::Chunk& next = chunks_[chunks_[id].next];
    return chunks_[id].bytes + (next.state == State::unmapped ? next.bytes : 0);
  }

  [[nodiscard]] Chunks::Id find_idle(std::uint32_t list, std::uint64_t bytes) const override {
    const Chunks::List& idle = chunks_.idle(list);
    auto best = idle.lower_bound({.bytes = bytes});
    if (best == idle.end()) return Chunks::none;
    // A chunk that can grow is spared if the next larger one has less reach.
    for (auto next = std::next(best); next != idle.end() && reach_of(next->id) < reach_of(best->id); ++next)
      best = next;
    return best->id;
  }

  /// Returns the start of the lowest run of idle and unmapped chunks that is long enough and needs a new
  /// page.
  Chunks::Id find_room(std::uint32_t list, std::uint64_t bytes) {
    for (const Chunks::Entry& hole : chunks_.unmapped(list)) {
      const Chunks::Id before = chunks_[hole.id].previous;
      const Chunks::Id first = chunks_[before].state == State::idle ? before : hole.id;
      std::uint64_t room = 0;
      for (Chunks::Id id = first; id != Chunks::none && chunks_[id].state != State::used;
           id = chunks_[id].next) {
        room += chunks_[id].bytes;
        if (room >= bytes) return first;
      }
    }
    // The real range is a little longer than the card is large, and a second one follows if it runs out.
    constexpr std::uint64_t endless = std::uint64_t{1} << 63U;
    const Chunks::Id range = chunks_.add_segment(list, 0, endless);
    chunks_.settle(range, State::unmapped);
    return range;
  }

  Chunks::Id grow(std::uint32_t list, std::uint64_t bytes) override {
    Chunks::Id chunk = find_room(list, bytes);
    for (;;) {
      const bool is_mapped = chunks_[chunk].state == State::idle;
      const std::uint64_t mapped = is_mapped ? chunks_[chunk].bytes : 0;
      if (mapped >= bytes) return chunk;
      if (is_mapped) chunk = chunks_[chunk].next;
      map(chunk, round_up(bytes - mapped, page_of(list)));
    }
  }

  /// Maps the start of an unmapped chunk, which then merges with the idle chunks around it.
  void map(Chunks::Id hole, std::uint64_t bytes) {
    chunks_.claim(hole);
    if (bytes < chunks_[hole].bytes) chunks_.settle(chunks_.split(hole, bytes), State::unmapped);
    reserved_ += chunks_[hole].bytes;
    chunks_.settle(hole, State::idle);
  }

  [[nodiscard]] bool should_split(const Chunks::Chunk& chunk, std::uint64_t bytes) const override {
    return chunk.bytes > bytes;
  }

  [[nodiscard]] bool can_release(const Chunks::Chunk& chunk) const override {
    const std::uint64_t page = page_of(chunk.list);
    return chunk.bytes >= page && round_up(chunk.address, page) + page <= chunk.address + chunk.bytes;
  }

  /// Unmaps the whole pages within an idle chunk. What is left of it at either end stays idle.
  void release(Chunks::Id chunk) override {
    const Chunks::Chunk whole = chunks_[chunk];
    const std::uint64_t page = page_of(whole.list);
    const std::uint64_t head = round_up(whole.address, page) - whole.address;
    const std::uint64_t pages = (whole.bytes - head) / page * page;
    chunks_.claim(chunk);
    const Chunks::Id middle = head != 0 ? chunks_.split(chunk, head) : chunk;
    if (head != 0) chunks_.settle(chunk, State::idle);
    if (head + pages < whole.bytes) chunks_.settle(chunks_.split(middle, pages), State::idle);
    chunks_.settle(middle, State::unmapped);
    reserved_ -= pages;
  }
};

}  // namespace

std::unique_ptr<CacheModel> make_expandable_cache(const Workload& workload, const CacheRules& rules,
                                                  const CacheSettings& settings, std::uint64_t limit) {
  return std::make_unique<ExpandableCache>(workload, rules, settings, limit);
}

}  // namespace memtally
