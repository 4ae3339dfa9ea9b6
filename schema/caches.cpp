#include "schema/caches.hpp"

#include <algorithm>

namespace memtally {
namespace {

std::uint64_t size_of(const Segment& segment) { return segment.bytes; }
std::uint64_t size_of(const CutBlock& block) { return block.taken.bytes; }

std::uint64_t end_of(std::uint64_t address, std::uint64_t bytes) {
  return address + std::min(bytes, UINT64_MAX - address);
}

/// The entry that holds `address`, or else the next one.
template <class Map>
auto first_reaching(Map& map, std::uint64_t address) {
  const auto next = map.upper_bound(address);
  if (next == map.begin()) return next;
  const auto previous = std::prev(next);
  return address - previous->first < size_of(previous->second) ? previous : next;
}

template <class Map>
std::uint64_t overlap(const Map& map, std::uint64_t address, std::uint64_t bytes) {
  const std::uint64_t end = end_of(address, bytes);
  std::uint64_t sum = 0;
  for (auto entry = first_reaching(map, address); entry != map.end() && entry->first < end; ++entry)
    sum += std::min(end, end_of(entry->first, size_of(entry->second))) - std::max(address, entry->first);
  return sum;
}

/// In one step, so that no peak is made of a moment that never was.
void change_idle(Accounts& accounts, DeviceId device, std::uint64_t rise, std::uint64_t fall, Time time) {
  if (rise > fall) accounts.of(Layer::idle, device).add(0, {rise - fall, 0}, time);
  if (rise < fall) accounts.of(Layer::idle, device).remove(0, {fall - rise, 0}, time);
}

/// The ranges in which a pool can place one block.
std::vector<Segment> runs_of(const std::map<std::uint64_t, Segment>& segments, DeviceId device, TextId pool) {
  std::vector<Segment> runs;
  for (const auto& [address, segment] : segments) {
    if (segment.device != device || segment.pool != pool) continue;
    const bool joins = !runs.empty() && runs.back().is_mapping && segment.is_mapping &&
                       runs.back().address + runs.back().bytes == address;
    joins ? void(runs.back().bytes += segment.bytes) : runs.push_back(segment);
  }
  return runs;
}

}  // namespace

std::uint64_t Caches::covered(std::uint64_t address, std::uint64_t bytes) const {
  return overlap(segments, address, bytes);
}

std::uint64_t Caches::take(Accounts& accounts, event::BlockTaken taken, std::span<const Segment> beneath,
                           Order order) {
  const std::uint64_t end = end_of(taken.address, taken.bytes);
  auto block = first_reaching(blocks, taken.address);
  const auto is_in_the_way = [&] { return block != blocks.end() && block->first < end; };
  // One allocator may draw on another, and the same bytes must not count twice.
  if (taken.bytes == 0 || (is_in_the_way() && block->second.taken.allocator != taken.allocator)) return 0;

  const auto arena = first_reaching(segments, taken.address);
  const Segment* home = arena != segments.end() && arena->first <= taken.address ? &arena->second
                        : beneath.empty()                                        ? nullptr
                                                                                 : &beneath.front();
  if (home != nullptr && taken.device == no_device) taken.device = home->device;
  if (home != nullptr && home->pool != 0 && taken.allocator == Allocator::nvtx) taken.pool = home->pool;
  if (taken.device == no_device) return 0;  // It is host memory.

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
  begun.push_back(&blocks
                       .emplace_hint(block, taken.address,
                                     CutBlock{.taken = taken, .order = order, .place_in_begun = begun.size()})
                       ->second);
  has_new_pools |= pools.insert({taken.device, taken.pool}).second;
  // NVTX resizes a block by announcing it again.
  return taken.allocator == Allocator::nvtx ? 0 : unseen;
}

std::uint64_t Caches::give_back(Accounts& accounts, const event::BlockReturned& returned, Order order) {
  const std::uint64_t end = end_of(returned.address, returned.length);
  auto block = blocks.lower_bound(returned.address);
  if (block == blocks.end() || block->first >= end) {
    // It is no surprise where its memory has gone, or where it lay in another allocator's block.
    const bool is_idle = covered(returned.address, 1) > overlap(blocks, returned.address, 1);
    return is_idle && returned.allocator != Allocator::nvtx ? 1 : 0;
  }
  while (block != blocks.end() && block->first < end && block->second.taken.allocator == returned.allocator) {
    const DeviceId device = block->second.taken.device;
    change_idle(accounts, device, end_block(accounts, block, returned.time, order), 0, returned.time);
  }
  return 0;
}

void Caches::open_arena(Accounts& accounts, const Segment& arena, Time time) {
  change_idle(accounts, arena.device, add_segment(arena), 0, time);
}

void Caches::drop(Accounts& accounts, std::uint64_t address, std::uint64_t bytes, Time time, Order order) {
  for (auto entry = segments.lower_bound(address); entry != segments.end() && entry->first - address < bytes;
       entry = segments.erase(entry)) {
    const Segment& segment = entry->second;
    const std::uint64_t end = end_of(segment.address, segment.bytes);
    std::uint64_t freed = 0;
    for (auto block = first_reaching(blocks, segment.address); block != blocks.end() && block->first < end;)
      freed += end_block(accounts, block, time, order);
    change_idle(accounts, segment.device, freed, segment.bytes, time);
    changed_segments.insert(segment.address);
  }
}

void Caches::note_layout(const event::Failure& failure, Order order) {
  CacheLayout layout{.order = order, .driver_refusals = failure.driver_refusals};
  std::map<StackId, CacheLayout::Pin> pins;
  for (const Segment& run : runs_of(segments, failure.device, failure.name)) {
    layout.is_expandable |= run.is_mapping;
    // A gap is put down to the block before it or, at the start, to the one after it.
    std::map<StackId, CacheLayout::Pin> here;
    CacheLayout::Pin* neighbour = nullptr;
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
      CacheLayout::Pin& pin = here[taken.stack];
      if (neighbour == nullptr) neighbour = &pin;
      pass_gap_until(taken.address);
      pin.amount += {taken.bytes, 1};
      layout.in_use_bytes += taken.bytes;
      neighbour = &pin;
      reached = end_of(taken.address, taken.bytes);
    }
    pass_gap_until(end);
    for (const auto& [stack, pin] : here) {
      if (pin.idle_bytes == 0) continue;
      pins[stack].amount += pin.amount;
      pins[stack].idle_bytes += pin.idle_bytes;
    }
  }
  for (const auto& [stack, pin] : pins) layout.pins.push_back({stack, pin.amount, pin.idle_bytes});
  std::ranges::stable_sort(layout.pins, std::greater(), &CacheLayout::Pin::idle_bytes);
  layout.pins.resize(std::min(layout.pins.size(), CacheLayout::most_pins));
  layouts.push_back(std::move(layout));
}

void Caches::forget_changes() {
  for (CutBlock* block : begun) block->stored = true;
  begun.clear();
  ended.clear();
  changed_segments.clear();
  layouts.clear();
  has_new_pools = false;
}

std::uint64_t Caches::add_segment(const Segment& segment) {
  if (segment.bytes == 0 || covered(segment.address, segment.bytes) != 0) return 0;
  segments[segment.address] = segment;
  changed_segments.insert(segment.address);
  return segment.bytes - overlap(blocks, segment.address, segment.bytes);
}

/// Moves `block` on to the next.
std::uint64_t Caches::end_block(Accounts& accounts, Blocks::iterator& block, Time time, Order order) {
  CutBlock& cut = ended.emplace_back(block->second);
  if (!cut.stored) {
    (begun[cut.place_in_begun] = begun.back())->place_in_begun = cut.place_in_begun;
    begun.pop_back();
  }
  block = blocks.erase(block);
  cut.end = accounts.give_back({Layer::in_use, cut.taken.device}, cut.taken.stack, cut.taken.bytes, time);
  cut.free_order = order;
  return covered(cut.taken.address, cut.taken.bytes);
}

}  // namespace memtally
