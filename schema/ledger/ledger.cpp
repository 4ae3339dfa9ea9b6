#include "schema/ledger/ledger.hpp"

#include <algorithm>
#include <utility>

namespace memtally {
namespace {

std::uint64_t allocated_in(const std::vector<Part>& parts) {
  std::uint64_t bytes = 0;
  for (const Part& part : parts)
    bytes += part.kind == PartKind::allocated ? static_cast<std::uint64_t>(part.bytes) : 0;
  return bytes;
}

}  // namespace

template <class Change>
void Ledger::change_footprint(DeviceId device, Time time, Change change) {
  if (device == no_device) return;
  FootprintState& tracked = state_.footprints[device];
  const std::uint64_t before = tracked.now.bytes();
  change(tracked.now);
  tracked.changed = true;
  const std::uint64_t after = tracked.now.bytes();
  if (after == 0 && before == 0) return;

  Account& account = state_.accounts.of(Layer::footprint, device);
  if (after == before) {
    // A pool grows before it hands out the block, so at first the new memory shows as idle. While the peak
    // lasts, the snapshot is therefore replaced by any in which more is allocated.
    const std::vector<Part>& parts = tracked.now.state().parts;
    const bool peak_lasts =
        after == account.totals.peak_bytes && account.totals.last_change == account.totals.peak_time;
    if (peak_lasts && allocated_in(parts) > allocated_in(tracked.at_peak)) tracked.at_peak = parts;
    return;
  }
  if (after > account.totals.peak_bytes) tracked.at_peak = tracked.now.state().parts;
  state_.accounts.measurements.add(Layer::footprint, device, 0,
                                   {static_cast<std::int64_t>(after - before), 0});
  if (after > before) {
    account.add(0, {after - before, 0}, time);
  } else {
    account.remove(0, {before - after, 0}, time);
  }
}

void Ledger::apply(const event::Allocation& allocation, Order order) {
  catch_up();
  const HoldKey key{allocation.space, allocation.key};

  // Importing what is already open gives the same pointer or handle again, with one more reference.
  const auto open = state_.holds.find(key);
  if ((allocation.flags & event::Allocation::imported) != 0 && open != state_.holds.end() &&
      open->second.references > pending_frees_of(*open).size()) {
    return add_reference(open->second);
  }

  const std::uint64_t length = key.space == Space::pointer ? std::max<std::uint64_t>(allocation.bytes, 1) : 1;
  drop_overlapping_holds(key, length, allocation.time, order);
  if (key.space == Space::pointer)
    state_.caches.reuse(state_.accounts, key.value, length, allocation.time, order);

  const std::uint64_t id = ++state_.blocks_seen;
  const bool has_address =
      key.space != Space::handle && (allocation.flags & event::Allocation::key_is_no_address) == 0;
  Block& block = state_.live[id] = {
      .id = id, .allocation = allocation, .address = has_address ? key.value : 0, .order = order};
  if (block.layer() != Layer::statics) block.call_time = std::exchange(block.allocation.detail, 0);
  block.allocation.time =
      state_.accounts.take(block.account(), allocation.stack, allocation.bytes, allocation.time);
  add_hold(block, key, length, order);
  if (block.layer() != Layer::allocated) return;
  state_.accounts.measurements.driver_block_taken(block.as_measured());
  change_footprint(allocation.device, block.allocation.time,
                   [&](Footprint& footprint) { footprint.add_block(allocation, module_of(block), order); });
}

void Ledger::apply(const event::FreeBegun& free, Order order) {
  const bool frees_segment = state_.shutdown && state_.caches.covered(free.key, free.length) != 0;
  if (frees_segment && puts_off(free, order)) return;
  const HoldKey key{free.space, free.key};
  PendingFree pending{.stack = free.stack, .began = free.time};
  for (auto hold = state_.holds.lower_bound(key);
       hold != state_.holds.end() && starts_before_end_of(hold->first, key, free.length); ++hold) {
    pending.targets.push_back({hold->first, hold->second.order});
  }
  if (free.immediate != 0 && pending.targets.empty() && state_.is_attached) note_unknown_free(free.time);
  if (free.immediate != 0) return drop_references(pending, free.time, order);

  if (pending.targets.empty()) pending.targets.push_back({key, 0});
  // A thread makes one call at a time. If its last free is still pending, that end was lost; most succeed.
  apply(event::FreeEnded{.time = free.time, .thread = free.thread, .succeeded = 1}, order);
  state_.pending[free.thread] = std::move(pending);
}

void Ledger::apply(const event::FreeEnded& free, Order order) {
  const auto pending = state_.pending.extract(free.thread);
  if (const auto earlier = earlier_being_freed_.extract(free.thread); earlier && free.succeeded != 0)
    measure_earlier_free(earlier.mapped());
  if (pending.empty() && !put_off_.empty() && puts_off(free, order)) return;
  if (pending.empty() || free.succeeded == 0) return;
  // Handles and mappings may belong to multicast objects, which hold no memory and are not followed.
  const PendingFree::Target& first = pending.mapped().targets.front();
  if (first.order == 0 && (first.key.space == Space::pointer || state_.is_attached))
    note_unknown_free(free.time);
  drop_references(pending.mapped(), free.time, order);
}

void Ledger::note_unknown_free(Time time) {
  if (state_.is_attached) {
    state_.accounts.of(Layer::earlier_frees, no_device).add(0, {1, 0}, time);
  } else {
    ++state_.mismatches;
  }
}

void Ledger::apply(const event::Retain& retain, Order order) {
  const HoldKey address{Space::mapping, retain.address};
  const auto mapping = first_hold_reaching(address);
  if (mapping == state_.holds.end() || !starts_before_end_of(mapping->first, address, 1)) return;

  const HoldKey key{Space::handle, retain.handle};
  if (const auto held = state_.holds.find(key); held != state_.holds.end())
    return add_reference(held->second);
  add_hold(state_.live.at(mapping->second.block), key, 1, order);
}

void Ledger::apply(const event::Mapping& mapping, Order order) {
  catch_up();
  const HoldKey key{Space::mapping, mapping.address};
  const std::uint64_t length = std::max<std::uint64_t>(mapping.bytes, 1);
  drop_overlapping_holds(key, length, mapping.time, order);

  const auto handle = state_.holds.find({Space::handle, mapping.handle});
  if (handle == state_.holds.end()) return;
  Block& block = state_.live.at(handle->second.block);
  if (block.address == 0) block.address = mapping.address;
  // The driver does not tell the size of an imported handle; its mapping does.
  if (block.imported() && block.allocation.bytes == 0) {
    block.allocation.bytes = mapping.bytes;
    Account& account = state_.accounts.of(Layer::imported, block.allocation.device);
    account.work = state_.accounts.work + 1;
    account.add(block.allocation.stack, {mapping.bytes, 0}, mapping.time);
  }
  add_hold(block, key, length, order);
  if (block.layer() == Layer::allocated) state_.caches.map(state_.accounts, key.value, length, mapping.time);
}

void Ledger::apply(const event::ContextEnded& context, Order order) {
  for (auto hold = state_.holds.begin(); hold != state_.holds.end();) {
    const event::Allocation& allocation = state_.live.at(hold->second.block).allocation;
    const bool ends = allocation.context == context.context &&
                      (allocation.flags & event::Allocation::ends_with_context) != 0;
    hold = ends ? drop_hold(hold, {context.time, order, context.stack}) : std::next(hold);
  }
  for (const auto& entry : state_.footprints) {
    change_footprint(entry.first, context.time,
                     [&](Footprint& footprint) { footprint.end_context(context.context, order); });
  }
}

void Ledger::apply(const event::Pool& pool, Order order) {
  if (pool.kind != MemoryKind::device) return;
  change_footprint(pool.device, pool.time, [&](Footprint& footprint) { footprint.apply(pool, order); });
}

void Ledger::apply(const event::ProbeSource& probe, Order /*order*/) {
  change_footprint(probe.device, 0, [&](Footprint& footprint) { footprint.apply(probe); });
}

void Ledger::apply(const event::FootprintSample& sample, Order order) {
  // A sample would show the segments whose frees were put off as missing.
  if (!put_off_.empty() && puts_off(sample, order)) return;
  const auto imports = state_.accounts.all.find({Layer::imported, sample.charge.device});
  const std::uint64_t imported = imports != state_.accounts.all.end() ? imports->second.totals.live.bytes : 0;
  change_footprint(sample.charge.device, sample.time,
                   [&](Footprint& footprint) { footprint.apply(sample, order, imported); });
}

void Ledger::apply(const event::Failure& failure, Order order) {
  catch_up();
  if (failure.purpose == Purpose::block) state_.caches.note_layout(failure, order);
  const auto found = state_.footprints.find(failure.device);
  if (found == state_.footprints.end()) return;
  FootprintState& tracked = found->second;
  if (tracked.at_last_failure == tracked.now.state().parts) return;
  tracked.at_last_failure = tracked.now.state().parts;
  // An empty snapshot still needs a row, or readers would use the one before it.
  state_.failures.push_back(
      {failure.device, order,
       tracked.at_last_failure.empty() ? std::vector{Part{}} : tracked.at_last_failure});
}

void Ledger::apply(const event::Share& share, Order /*order*/) {
  const HoldKey key{Space::pointer, share.address};
  const auto hold = first_hold_reaching(key);
  if (hold == state_.holds.end() || !starts_before_end_of(hold->first, key, 1)) return;
  state_.live.at(hold->second.block).has_details = true;
  state_.shared.push_back({hold->second.block, share.token});
}

std::vector<Block> Ledger::take_ended() {
  std::vector<Block> ended = std::exchange(state_.ended, {});
  state_.ended.reserve(ended.size());
  return ended;
}

void Ledger::forget_changes() {
  for (const std::uint64_t id : state_.changed) {
    if (const auto block = state_.live.find(id); block != state_.live.end()) {
      block->second.stored = true;
      block->second.changed = false;
    }
  }
  state_.changed.clear();
  state_.ended.clear();
  state_.failures.clear();
  state_.new_segments.clear();
  state_.shared.clear();
  for (auto& [device, tracked] : state_.footprints) tracked.changed = false;
  for (auto& [key, account] : state_.accounts.all) account.forget_changes();
  state_.caches.forget_changes();
  state_.ranges.forget_changes();
}

std::uint32_t Ledger::module_of(const Block& block) const {
  const auto found = state_.modules.find(block.allocation.stack);
  return found != state_.modules.end() ? found->second : 0;
}

void Ledger::mark_changed(Block& block) {
  if (!block.changed) state_.changed.push_back(block.id);
  block.changed = true;
}

void Ledger::add_hold(Block& block, HoldKey key, std::uint64_t length, Order order) {
  state_.holds[key] = {.block = block.id, .length = length, .order = order};
  block.holds.push_back(key);
  mark_changed(block);
}

void Ledger::add_reference(Hold& hold) {
  ++hold.references;
  mark_changed(state_.live.at(hold.block));
}

Ledger::Holds::iterator Ledger::drop_hold(Holds::iterator hold, const FreeInfo& free) {
  Block& block = state_.live.at(hold->second.block);
  if (hold->first.space == Space::pointer) {
    state_.caches.drop(state_.accounts, hold->first.value, hold->second.length, free.time, free.order);
  } else if (hold->first.space == Space::mapping) {
    state_.caches.unmap(state_.accounts, hold->first.value, hold->second.length, free.time);
  }
  std::erase(block.holds, hold->first);
  mark_changed(block);
  if (block.holds.empty()) {
    const event::Allocation& made = block.allocation;
    if (block.layer() == Layer::allocated && !block.is_segment)
      state_.accounts.measurements.driver_block_freed(block.as_measured());
    block.end = state_.accounts.give_back(block.account(), made.stack, made.bytes, free.time);
    block.call_time += free.call_time;
    state_.accounts.note_lifetime(block.account(), made.stack, made.bytes, block.end - made.time,
                                  block.call_time);
    block.free_stack = free.stack;
    block.free_order = free.order;
    if (block.layer() == Layer::allocated) {
      change_footprint(block.allocation.device, block.end, [&](Footprint& footprint) {
        footprint.remove_block(block.allocation, module_of(block), free.order);
      });
    }
    state_.ended.push_back(std::move(block));
    state_.live.erase(hold->second.block);
  }
  return state_.holds.erase(hold);
}

void Ledger::drop_references(const PendingFree& free, Time time, Order order) {
  for (const PendingFree::Target& target : free.targets) {
    const auto hold = state_.holds.find(target.key);
    if (hold == state_.holds.end() || hold->second.order != target.order) continue;
    if (--hold->second.references == 0) {
      drop_hold(hold, {time, order, free.stack, time - std::min(time, free.began)});
    } else {
      mark_changed(state_.live.at(hold->second.block));
    }
  }
}

// The driver never hands out what is still held, so whatever lies in the range has gone.
void Ledger::drop_overlapping_holds(HoldKey key, std::uint64_t length, Time time, Order order) {
  auto hold = first_hold_reaching(key);
  while (hold != state_.holds.end() && starts_before_end_of(hold->first, key, length)) {
    const auto frees = pending_frees_of(*hold);
    if (frees.empty() && key.space != Space::variable && key.space != Space::object) ++state_.mismatches;
    hold = drop_hold(hold, {time, order, frees.empty() ? 0 : frees.front()->stack});
  }
}

/// Returns the hold that covers `key`, or else the next one.
Ledger::Holds::iterator Ledger::first_hold_reaching(HoldKey key) {
  const auto next = state_.holds.upper_bound(key);
  if (next == state_.holds.begin()) return next;
  const auto previous = std::prev(next);
  return starts_before_end_of(key, previous->first, previous->second.length) ? previous : next;
}

std::vector<const PendingFree*> Ledger::pending_frees_of(const Holds::value_type& hold) const {
  std::vector<const PendingFree*> frees;
  const auto aims_at_hold = [&](const PendingFree::Target& target) {
    return target.key == hold.first && target.order == hold.second.order;
  };
  for (const auto& [thread, free] : state_.pending) {
    if (std::ranges::any_of(free.targets, aims_at_hold)) frees.push_back(&free);
  }
  return frees;
}

}  // namespace memtally
