// The part of the Ledger that serves the program's own measurements.
#include "schema/ledger/ledger.hpp"
#include "schema/ledger/spans.hpp"

namespace memtally {

void Ledger::apply(const event::MeasurementEdge& edge) {
  Measurements& measurements = state_.accounts.measurements;
  if (edge.is_end == 0) {
    measurements.open.try_emplace(edge.id);
    return;
  }
  auto ended = measurements.open.extract(edge.id);
  if (!ended) return;
  // A layer that is known and has not changed has figures of 0.
  for (const auto& [key, account] : state_.accounts.all) {
    if (!is_measured(key.first)) continue;
    ended.mapped().try_emplace(key);
    ended.mapped().try_emplace({key.first, no_device});
  }
  measurements.ended.insert(std::move(ended));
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
