// The part of the Ledger that serves the program's own measurements.
#include "schema/ledger/ledger.hpp"
#include "schema/ledger/spans.hpp"

namespace memtally {

void Ledger::apply(const event::MeasurementEdge& edge, Order order) {
  if (edge.is_end == 0) return state_.accounts.measurements.begin(edge.id, order);
  Measurement* ended = state_.accounts.measurements.end(edge.id);
  if (ended == nullptr) return;
  // A layer that is known and has not changed has figures of 0.
  for (const auto& [key, account] : state_.accounts.all) {
    if (!is_measured(key.first)) continue;
    ended->layers.try_emplace(key);
    ended->layers.try_emplace({key.first, no_device});
    ended->own.try_emplace(key.second);
  }
}

void Ledger::mark_as_segments(std::span<const Segment> segments) {
  for (const Segment& segment : segments) {
    const HoldKey key{segment.is_mapping ? Space::mapping : Space::pointer, segment.address};
    Block& block = state_.live.at(state_.holds.at(key).block);
    if (block.layer() == Layer::allocated && !std::exchange(block.is_segment, true))
      state_.accounts.measurements.became_segment(block.as_measured());
  }
}

void Ledger::apply(const event::FreedSize& freed) {
  if (freed.is_in_use != 0) {
    if (overlap(state_.caches.blocks, freed.address, 1) == 0) measure_earlier_free(freed);
    return;
  }
  const auto pending = state_.pending.find(freed.thread);
  if (pending == state_.pending.end()) return;
  // One call may unmap both earlier and recorded mappings.
  event::FreedSize earlier = freed;
  for (const PendingFree::Target& target : pending->second.targets) {
    if (const auto hold = state_.holds.find(target.key); hold != state_.holds.end())
      earlier.bytes -= std::min(earlier.bytes, hold->second.length);
  }
  if (earlier.bytes != 0) earlier_being_freed_[freed.thread] = earlier;
}

void Ledger::measure_earlier_free(const event::FreedSize& freed) {
  state_.accounts.measurements.add(freed.is_in_use != 0 ? Layer::in_use : layer_of(freed.kind), freed.device,
                                   0, {static_cast<std::int64_t>(0 - freed.bytes), -1});
}

}  // namespace memtally
