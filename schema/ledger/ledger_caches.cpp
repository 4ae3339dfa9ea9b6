// The part of the Ledger that ties the blocks of allocators inside the program to the driver's blocks.
#include <utility>

#include "schema/events/allocators.hpp"
#include "schema/ledger/ledger.hpp"
#include "schema/ledger/spans.hpp"

namespace memtally {

void Ledger::apply(const event::BlockTaken& block, Order order) {
  catch_up();
  Caches& caches = state_.caches;
  if (caches.covered(block.address, block.bytes) == block.bytes) {
    state_.mismatches += caches.take(state_.accounts, block, {}, order);
    return;
  }
  std::vector<Segment> beneath = memory_beneath(block.address, block.bytes);
  mark_as_segments(beneath);
  const AllocatorTraits& traits = traits_of(block.allocator);
  if (traits.caches) note_new_segments(block, beneath);
  event::BlockTaken data = block;
  if (traits.header_bytes && beneath.size() == 1) {
    // The allocator writes and reads the header itself, which must not count as a use of the block.
    Segment& own = beneath.front();
    if (own.address == block.address && own.bytes == block.bytes + *traits.header_bytes)
      data.address += *traits.header_bytes;
    std::tie(own.address, own.bytes) = std::pair(data.address, data.bytes);
  }
  state_.mismatches += caches.take(state_.accounts, data, beneath, order);
}

void Ledger::note_new_segments(const event::BlockTaken& block, std::span<const Segment> beneath) {
  for (const Segment& segment : beneath) {
    if (state_.caches.covered(segment.address, segment.bytes) != 0) continue;
    const HoldKey key{segment.is_mapping ? Space::mapping : Space::pointer, segment.address};
    Block& memory = state_.live.at(state_.holds.at(key).block);
    // An allocator that takes each block from a stream-ordered pool has no cache of its own.
    if (memory.allocation.pool != 0) continue;
    memory.has_details = true;
    state_.new_segments.push_back({memory.id, block});
  }
}

void Ledger::apply(const event::BlockReturned& block, Order order) {
  if (state_.shutdown && puts_off(block, order)) return;
  if (const auto header_bytes = traits_of(block.allocator).header_bytes) {
    // The block is all of its segment, and the two end together.
    const auto own = state_.caches.blocks.lower_bound(block.address);
    if (own != state_.caches.blocks.end() && own->first - block.address <= *header_bytes &&
        own->second.taken.allocator == block.allocator)
      state_.caches.drop(state_.accounts, own->first, size_of(own->second), block.time, order);
    return;
  }
  if (state_.is_attached && overlap(state_.caches.blocks, block.address, block.length) == 0)
    return note_unknown_free(block.time);
  state_.mismatches += state_.caches.give_back(state_.accounts, block, order);
}

void Ledger::apply(const event::Arena& arena, Order order) {
  catch_up();
  if (arena.closed != 0) {
    state_.caches.close_arena(state_.accounts, arena, order);
  } else if (const auto beneath = memory_beneath(arena.address, arena.bytes); !beneath.empty()) {
    mark_as_segments(beneath);
    state_.caches.open_arena(state_.accounts, arena, beneath);
  }
}

Order Ledger::innermost_block_at(std::uint64_t address) const {
  if (const PoolBlock* block = holder_of(state_.caches.blocks, address)) return block->order;
  for (const Space space : {Space::pointer, Space::mapping}) {
    const auto next = state_.holds.upper_bound({space, address});
    if (next == state_.holds.begin()) continue;
    const auto& [key, hold] = *std::prev(next);
    if (starts_before_end_of({space, address}, key, hold.length)) return state_.live.at(hold.block).order;
  }
  return 0;
}

bool Ledger::puts_off(const PutOffEvent& event, Order order) {
  if (state_.shutdown) put_off_.emplace_back(event, order);
  return state_.shutdown.has_value();
}

void Ledger::catch_up() {
  if (put_off_.empty()) return;
  const std::optional<Time> shutdown = std::exchange(state_.shutdown, std::nullopt);
  for (const auto& entry : std::exchange(put_off_, {}))
    std::visit([&](const auto& event) { apply(event, entry.second); }, entry.first);
  state_.shutdown = shutdown;
}

/// Returns the device and managed memory that the driver has granted within a range.
std::vector<Segment> Ledger::memory_beneath(std::uint64_t address, std::uint64_t bytes) {
  std::vector<Segment> found;
  for (const Space space : {Space::pointer, Space::mapping}) {
    const HoldKey key{space, address};
    for (auto hold = first_hold_reaching(key);
         hold != state_.holds.end() && starts_before_end_of(hold->first, key, bytes); ++hold) {
      const Block& block = state_.live.at(hold->second.block);
      if (block.layer() != Layer::allocated && block.layer() != Layer::managed) continue;
      found.push_back({.address = hold->first.value,
                       .bytes = hold->second.length,
                       .device = block.allocation.device,
                       .is_mapping = space == Space::mapping});
    }
  }
  return found;
}

}  // namespace memtally
