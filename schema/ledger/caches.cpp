#include "schema/ledger/caches.hpp"

#include <algorithm>
#include <utility>

#include "schema/events/allocators.hpp"
#include "schema/ledger/spans.hpp"

namespace memtally {
namespace {

/// Applies only the net change, so that the level in between cannot become a false peak.
void change_idle(Accounts& accounts, DeviceId device, std::uint64_t rise, std::uint64_t fall, Time time) {
  if (rise > fall) accounts.of(Layer::idle, device).add(0, {rise - fall, 0}, time);
  if (rise < fall) accounts.of(Layer::idle, device).remove(0, {fall - rise, 0}, time);
}

/// Returns the contiguous ranges in which a pool can place one block. Adjacent mappings form one range.
std::vector<Segment> runs_of(const std::map<std::uint64_t, Segment>& segments, DeviceId device, TextId pool) {
  std::vector<Segment> runs;
  for (const auto& [address, segment] : segments) {
    if (segment.device != device || segment.pool != pool) continue;
    const bool joins = !runs.empty() && runs.back().is_mapping && segment.is_mapping &&
                       runs.back().address + runs.back().bytes == address;
    if (joins) {
      runs.back().bytes += segment.bytes;
    } else {
      runs.push_back(segment);
    }
  }
  return runs;
}

}  // namespace

std::uint64_t Caches::covered(std::uint64_t address, std::uint64_t bytes) const {
  return overlap(segments.by_address, address, bytes);
}

/// Returns the segment in which a new block starts, or null if it is in host memory.
const Segment* Caches::home_of(std::uint64_t address, std::span<const Segment> beneath) const {
  if (const Segment* segment = holder_of(segments.by_address, address)) return segment;
  if (!beneath.empty()) return &beneath.front();
  return holder_of(unmapped.by_address, address);
}

std::uint64_t Caches::take(Accounts& accounts, event::BlockTaken taken, std::span<const Segment> beneath,
                           Order order) {
  judge_unmapped();
  const std::uint64_t end = end_of(taken.address, taken.bytes);
  auto block = first_reaching(blocks, taken.address);
  const auto is_in_the_way = [&] { return block != blocks.end() && block->first < end; };
  // One allocator may draw on another, and the same bytes must not count twice.
  if (taken.bytes == 0 || (is_in_the_way() && block->second.taken.allocator != taken.allocator)) return 0;
  if (is_in_the_way() && regions.absorb(block->second.taken, taken)) return 0;

  const Segment* home = home_of(taken.address, beneath);
  if (home != nullptr && taken.device == no_device) taken.device = home->device;
  const bool pools_nest = traits_of(taken.allocator).pools_nest;
  if (home != nullptr && home->pool != 0 && pools_nest) taken.pool = home->pool;
  if (taken.device == no_device) return 0;  // It is host memory.

  std::vector<event::HeapLevel> levels;
  if (taken.level == event::BlockTaken::resized) {
    levels = regions.at(taken.address);
  } else if (taken.level != event::no_heap_level) {
    levels.push_back(taken.level);
  }
  std::uint64_t unseen = 0;
  std::uint64_t freed = 0;
  for (; is_in_the_way(); ++unseen) freed += end_block(accounts, block, taken.time, order);
  for (Segment segment : beneath) {
    segment.device = taken.device;
    segment.pool = taken.pool;
    freed += add_segment(segment);
  }
  taken.time = accounts.take({Layer::in_use, taken.device}, taken.stack, taken.bytes, taken.time);
  change_idle(accounts, taken.device, freed, covered(taken.address, taken.bytes), taken.time);
  begun.push_back(
      &blocks
           .emplace_hint(block, taken.address,
                         PoolBlock{.taken = taken, .order = order, .place_in_begun = begun.size()})
           ->second);
  regions.set(taken.address, std::move(levels));
  has_new_pools |= pools.insert({taken.device, taken.pool}).second;
  // Where pools nest, a block that is announced again was resized, and no free was missed.
  return pools_nest ? 0 : unseen;
}

std::uint64_t Caches::give_back(Accounts& accounts, const event::BlockReturned& returned, Order order) {
  judge_unmapped();
  const std::uint64_t end = end_of(returned.address, returned.length);
  auto block = blocks.lower_bound(returned.address);
  if (block == blocks.end() || block->first >= end) {
    // An unknown block is no mismatch if its memory has been freed, or if it lay in another allocator's
    // block.
    const bool is_idle = covered(returned.address, 1) > overlap(blocks, returned.address, 1);
    return is_idle && !traits_of(returned.allocator).pools_nest ? 1 : 0;
  }
  while (block != blocks.end() && block->first < end && block->second.taken.allocator == returned.allocator) {
    if (regions.absorb(block->second.taken, returned)) break;
    const DeviceId device = block->second.taken.device;
    change_idle(accounts, device, end_block(accounts, block, returned.time, order), 0, returned.time);
  }
  return 0;
}

void Caches::open_arena(Accounts& accounts, const event::Arena& arena, std::span<const Segment> beneath) {
  // An arena within another allocator's segment does not become a segment, or its bytes would count twice.
  if (covered(arena.address, arena.bytes) != 0) return;
  Segment whole{.address = arena.address,
                .bytes = arena.bytes,
                .device = beneath.front().device,
                .pool = arena.pool,
                .level = arena.level};
  if (!beneath.front().is_mapping)
    return change_idle(accounts, whole.device, add_segment(whole), 0, arena.time);

  // Of a range of reserved addresses, only what is mapped is idle.
  whole.state = Segment::State::asleep;
  unmapped.cut_out(whole.address, whole.bytes);
  unmapped.add(whole);
  for (const Segment& mapping : beneath) map(accounts, mapping.address, mapping.bytes, arena.time);
}

void Caches::close_arena(Accounts& accounts, const event::Arena& arena, Order order) {
  const auto is_own = [&](const Segment* segment) {
    return segment != nullptr && segment->pool == arena.pool && segment->level == arena.level;
  };
  if (is_own(holder_of(segments.by_address, arena.address)) ||
      is_own(holder_of(unmapped.by_address, arena.address))) {
    drop(accounts, arena.address, arena.bytes, arena.time, order);
  } else if (arena.level != event::no_heap_level) {
    give_back(accounts,
              {.time = arena.time,
               .address = arena.address,
               .length = arena.bytes,
               .allocator = allocator_of_arenas(),
               .level = arena.level,
               .is_reset = 1},
              order);
  }
}

void Caches::drop(Accounts& accounts, std::uint64_t address, std::uint64_t bytes, Time time, Order order) {
  const auto end_segment = [&](const Segment& segment, std::uint64_t mapped_bytes) {
    const std::uint64_t end = end_of(segment.address, segment.bytes);
    // The segment has left the map, so end_block() counts only what its blocks cover of other segments.
    std::uint64_t freed = mapped_bytes != 0 ? overlap(blocks, segment.address, segment.bytes) : 0;
    for (auto block = first_reaching(blocks, segment.address); block != blocks.end() && block->first < end;)
      freed += end_block(accounts, block, time, order);
    change_idle(accounts, segment.device, freed, mapped_bytes, time);
  };
  // Segments are ended one at a time, since a block may extend into the next one.
  const std::uint64_t end = end_of(address, bytes);
  for (;;) {
    const auto next = first_reaching(segments.by_address, address);
    if (next == segments.by_address.end() || next->first >= end) break;
    const std::uint64_t piece_end = std::min(end, end_of(next->first, next->second.bytes));
    for (const Segment& segment : segments.cut_out(address, piece_end - address))
      end_segment(segment, segment.bytes);
  }
  for (const Segment& segment : unmapped.cut_out(address, bytes)) end_segment(segment, 0);
}

void Caches::unmap(Accounts& accounts, std::uint64_t address, std::uint64_t bytes, Time time) {
  for (Segment& segment : segments.cut_out(address, bytes)) {
    const std::uint64_t in_use = overlap(blocks, segment.address, segment.bytes);
    change_idle(accounts, segment.device, in_use, segment.bytes, time);
    if (!segment.is_mapping) {
      segment.state = Segment::State::asleep;  // An arena lasts until it is closed.
    } else {
      segment.state = in_use != 0 ? Segment::State::just_unmapped_in_use : Segment::State::just_unmapped_idle;
      just_unmapped.push_back(segment.address);
    }
    unmapped.cut_out(segment.address, segment.bytes);
    unmapped.add(segment);
  }
}

/// Decides whether the segments that were just unmapped will come back. An allocator that shrinks unmaps only
/// idle segments, and gives them up. If a segment with a live block was unmapped at the same time, the pool
/// went to sleep instead, and its idle segments will come back too.
void Caches::judge_unmapped() {
  if (just_unmapped.empty()) return;
  std::vector<Segment> recent;
  for (const std::uint64_t address : std::exchange(just_unmapped, {})) {
    const auto found = unmapped.by_address.find(address);
    if (found == unmapped.by_address.end() || found->second.state == Segment::State::asleep) continue;
    recent.push_back(found->second);
    unmapped.by_address.erase(found);
    unmapped.changed.insert(address);
  }
  if (std::ranges::count(recent, Segment::State::just_unmapped_in_use, &Segment::state) == 0) return;
  for (Segment& segment : recent) {
    segment.state = Segment::State::asleep;
    unmapped.add(segment);
  }
}

void Caches::map(Accounts& accounts, std::uint64_t address, std::uint64_t bytes, Time time) {
  judge_unmapped();
  std::vector<Segment> woken = unmapped.cut_out(address, bytes);
  // An allocator that does not know that its memory sleeps may have handed out a block where none was.
  if (woken.empty() && overlap(blocks, address, bytes) != 0) {
    const event::BlockTaken& taken = first_reaching(blocks, address)->second.taken;
    woken.push_back(
        {.address = address, .bytes = bytes, .device = taken.device, .pool = taken.pool, .is_mapping = true});
  }
  for (Segment& segment : woken) {
    segment.state = Segment::State::mapped;
    change_idle(accounts, segment.device, add_segment(segment), 0, time);
  }
}

void Caches::reuse(Accounts& accounts, std::uint64_t address, std::uint64_t bytes, Time time, Order order) {
  if (overlap(unmapped.by_address, address, bytes) == 0) return;
  judge_unmapped();
  drop(accounts, address, bytes, time, order);
}

void Caches::note_layout(const event::Failure& failure, Order order) {
  CacheLayout layout{.order = order, .driver_refusals = failure.driver_refusals};
  std::map<StackId, CacheLayout::FragmentingSite> fragmenting_sites;
  for (const Segment& run : runs_of(segments.by_address, failure.device, failure.name)) {
    layout.is_expandable |= run.is_mapping;
    // A gap is attributed to the block before it or, at the start of the range, to the block after it.
    std::map<StackId, CacheLayout::FragmentingSite> here;
    CacheLayout::FragmentingSite* neighbour = nullptr;
    std::uint64_t reached = run.address;
    const auto pass_gap_until = [&](std::uint64_t address) {
      const std::uint64_t gap = std::max(address, reached) - reached;
      layout.idle_bytes += gap;
      layout.largest_idle_bytes = std::max(layout.largest_idle_bytes, gap);
      if (neighbour != nullptr) neighbour->idle_bytes += gap;
    };
    const std::uint64_t end = end_of(run.address, run.bytes);
    for (auto block = first_reaching(blocks, run.address); block != blocks.end() && block->first < end;
         ++block) {
      const event::BlockTaken& taken = block->second.taken;
      CacheLayout::FragmentingSite& fragmenting = here[taken.stack];
      if (neighbour == nullptr) neighbour = &fragmenting;
      pass_gap_until(taken.address);
      fragmenting.amount += {taken.bytes, 1};
      layout.in_use_bytes += taken.bytes;
      neighbour = &fragmenting;
      reached = end_of(taken.address, taken.bytes);
    }
    pass_gap_until(end);
    for (const auto& [stack, fragmenting] : here) {
      if (fragmenting.idle_bytes == 0) continue;
      fragmenting_sites[stack].amount += fragmenting.amount;
      fragmenting_sites[stack].idle_bytes += fragmenting.idle_bytes;
    }
  }
  for (const auto& [stack, fragmenting] : fragmenting_sites)
    layout.fragmenting_sites.push_back({stack, fragmenting.amount, fragmenting.idle_bytes});
  std::ranges::stable_sort(layout.fragmenting_sites, std::greater(),
                           &CacheLayout::FragmentingSite::idle_bytes);
  layout.fragmenting_sites.resize(
      std::min(layout.fragmenting_sites.size(), CacheLayout::max_fragmenting_sites));
  layouts.push_back(std::move(layout));
}

void Caches::forget_changes() {
  for (PoolBlock* block : begun) block->stored = true;
  begun.clear();
  ended.clear();
  segments.changed.clear();
  unmapped.changed.clear();
  regions.changed.clear();
  layouts.clear();
  has_new_pools = false;
}

std::uint64_t Caches::add_segment(const Segment& segment) {
  if (!segments.add(segment)) return 0;
  return segment.bytes - overlap(blocks, segment.address, segment.bytes);
}

/// This also advances `block` to the next one.
std::uint64_t Caches::end_block(Accounts& accounts, Blocks::iterator& block, Time time, Order order) {
  PoolBlock& finished = ended.emplace_back(block->second);
  if (!finished.stored) {
    (begun[finished.place_in_begun] = begun.back())->place_in_begun = finished.place_in_begun;
    begun.pop_back();
  }
  if (traits_of(finished.taken.allocator).pools_nest) regions.forget(block->first);
  block = blocks.erase(block);
  finished.end = accounts.give_back({Layer::in_use, finished.taken.device}, finished.taken.stack,
                                    finished.taken.bytes, time);
  finished.free_order = order;
  return covered(finished.taken.address, finished.taken.bytes);
}

}  // namespace memtally
