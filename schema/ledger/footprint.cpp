#include "schema/ledger/footprint.hpp"

#include <algorithm>
#include <cstdlib>
#include <tuple>
#include <utility>

namespace memtally {
namespace {

/// The driver takes plain memory in pages of 2 MiB, and gives a page back with its last block.
constexpr unsigned page_bits = 21;

// No GPU comes near these bounds. They keep the sums from overflowing when a file is damaged.
constexpr std::int64_t max_bytes = std::int64_t{1} << 48U;
constexpr std::int64_t max_total_bytes = max_bytes * 64;

std::int64_t bounded(std::uint64_t bytes) {
  return static_cast<std::int64_t>(std::min<std::uint64_t>(bytes, max_bytes));
}

std::int64_t bounded_sum(std::int64_t first, std::int64_t second) {
  return std::clamp(first + second, -max_total_bytes, max_total_bytes);
}

std::optional<std::uint32_t> pool_of(const event::Allocation& block) {
  if ((block.flags & event::Allocation::graph_owned) != 0) return event::Pool::of_graphs;
  return block.pool != 0 ? std::optional(block.pool) : std::nullopt;
}

Part idle_part(std::uint32_t pool, std::int64_t bytes) {
  return {.kind = pool == event::Pool::of_graphs ? PartKind::graph : PartKind::pool_idle,
          .detail = pool,
          .bytes = bytes};
}

auto identity_of(const Part& part) {
  return std::tie(part.kind, part.name, part.module, part.context, part.detail, part.stack);
}

Part part_for(const event::OverheadCharge& charge, std::int64_t bytes) {
  return {charge.kind,   charge.name,  0,     charge.context,
          charge.detail, charge.stack, bytes, charge.estimated != 0};
}

bool is_before_attach(const Part& part) { return part.kind == PartKind::before_attach; }

bool has_bound(const event::OverheadCharge& charge) {
  return charge.max_bytes != event::OverheadCharge::unlimited;
}

/// Orders the charges that share one change. Those that know their size come first. Next are those that
/// depend on how much is left, and last is the one that takes all the rest.
int settling_order(const event::OverheadCharge& charge) {
  if (!has_bound(charge)) return 2;
  return charge.min_mib != 0 ? 1 : 0;
}

/// Whether one call can have changed the footprint by that much. If not, another process must have changed it
/// too. Each limit is well above what such calls were seen to take on an H100.
bool is_plausible(const event::OverheadCharge& charge, std::int64_t bytes) {
  constexpr std::int64_t mib = 1 << 20U;
  constexpr std::int64_t for_context = 1000 * mib;
  constexpr std::int64_t for_stream_or_limit = 16 * mib;
  constexpr std::int64_t for_array_padding = 64 * mib;
  constexpr std::int64_t for_code_or_graph = 512 * mib;
  if (has_bound(charge)) return true;
  if (charge.kind == PartKind::context)
    return std::abs(bytes) <= (charge.name == 0 ? for_context : for_stream_or_limit);
  return std::abs(bytes) <= (charge.kind == PartKind::rounding ? for_array_padding : for_code_or_graph);
}

}  // namespace

Footprint::Footprint(State state) : state_(std::move(state)) {
  if (state_.others) state_.others = std::clamp(*state_.others, -max_bytes, max_bytes);
  for (Part& part : state_.parts) {
    part.bytes = std::clamp(part.bytes, -max_bytes, max_bytes);
    total_ = bounded_sum(total_, part.bytes);
  }
}

void Footprint::restore_block(const event::Allocation& block) {
  if (const auto pool = pool_of(block)) {
    use_pool(*pool, bounded(block.bytes));
  } else if (block.space == Space::pointer) {
    count_pages(block, 1);
  }
}

void Footprint::add_block(const event::Allocation& block, std::uint32_t module, Order order) {
  count_block(block, module, 1, order);
}

void Footprint::remove_block(const event::Allocation& block, std::uint32_t module, Order order) {
  count_block(block, module, -1, order);
}

void Footprint::count_block(const event::Allocation& block, std::uint32_t module, int sign, Order order) {
  const std::int64_t before = total_;
  const std::int64_t bytes = sign * bounded(block.bytes);
  add_to_part({.kind = PartKind::allocated, .module = module, .bytes = bytes});
  if (const auto pool = pool_of(block)) {
    const std::int64_t was_idle = idle_in(*pool);
    use_pool(*pool, bytes);
    add_to_part(idle_part(*pool, idle_in(*pool) - was_idle));
  } else if (block.space == Space::pointer) {
    add_to_part(
        {.kind = PartKind::rounding, .bytes = sign * count_pages(block, sign) * (1 << page_bits) - bytes});
  }
  if (total_ != before) state_.last_change = order;
}

/// Adds (`sign` 1) or removes (-1) a block on its pages, and returns how many of them no other block touches.
std::int64_t Footprint::count_pages(const event::Allocation& block, int sign) {
  const std::uint64_t first = block.key >> page_bits;
  const std::int64_t further =
      (bounded(block.key - (first << page_bits)) + std::max<std::int64_t>(bounded(block.bytes), 1) - 1) >>
      page_bits;
  const auto is_alone_on = [&](std::uint64_t page) {
    const std::int64_t blocks = blocks_on_page_[page] += sign;
    if (blocks == 0) blocks_on_page_.erase(page);
    return blocks == (sign > 0 ? 1 : 0) ? 1 : 0;
  };
  if (further == 0) return is_alone_on(first);
  return is_alone_on(first) + (further - 1) + is_alone_on(first + static_cast<std::uint64_t>(further));
}

void Footprint::apply(const event::Pool& pool, Order order) {
  const std::int64_t was_idle = idle_in(pool.id);
  state_.reserves[pool.id] = pool.reserved_bytes;
  if (pool.reserved_bytes == 0) state_.reserves.erase(pool.id);
  add_to_part(idle_part(pool.id, idle_in(pool.id) - was_idle));
  state_.last_change = order;
  // A pool that shows only after an attach may have had its reserve all along. If not, the next sample tells.
  if (std::ranges::any_of(state_.parts, is_before_attach) && pools_since_attach_.insert(pool.id).second)
    moved_to_pools_ += shrink_parts(bounded(pool.reserved_bytes), is_before_attach);
}

// A pool that was destroyed while it had live blocks has no known reserve, and so nothing idle.
std::int64_t Footprint::idle_in(std::uint32_t pool) const {
  const auto reserve = state_.reserves.find(pool);
  const auto used = used_in_pool_.find(pool);
  if (reserve == state_.reserves.end()) return 0;
  return std::max<std::int64_t>(bounded(reserve->second) - (used != used_in_pool_.end() ? used->second : 0),
                                0);
}

void Footprint::use_pool(std::uint32_t pool, std::int64_t bytes) {
  std::int64_t& used = used_in_pool_[pool];
  used = bounded_sum(used, bytes);
  if (used == 0 && !state_.reserves.contains(pool)) used_in_pool_.erase(pool);
}

void Footprint::apply(const event::ProbeSource& probe) {
  if (probe.source == SampleSource::device && state_.source != SampleSource::device) {
    state_.others.reset();
    state_.waiting.clear();
  }
  state_.source = probe.source;
}

void Footprint::apply(const event::FootprintSample& sample, Order order, std::uint64_t imported_bytes) {
  const event::OverheadCharge& charge = sample.charge;
  const bool is_charged = charge.kind != PartKind::unexplained;
  const bool is_usable =
      sample.bytes != event::FootprintSample::disturbed && state_.last_change <= sample.as_of;
  const std::int64_t difference = bounded(sample.bytes) - total_;
  // After a charge with a bound, the same sample comes again with the next charge. That must not count as out
  // of date.
  const bool comes_again = is_usable && has_bound(charge);
  if (is_usable || is_charged) state_.last_change = comes_again ? sample.as_of : order;

  if (state_.source == SampleSource::device) {
    if (is_usable) {
      apply_sample_of_whole_gpu(charge, difference);
    } else {
      state_.others.reset();
    }
    return;
  }
  if (!is_usable || (comes_again && !state_.waiting.empty())) {
    if (is_charged) defer(charge);
    return;
  }
  const std::int64_t moved_wrongly =
      std::clamp<std::int64_t>(difference, 0, std::exchange(moved_to_pools_, 0));
  add_to_part({.kind = PartKind::before_attach, .bytes = moved_wrongly});
  std::int64_t rest = difference - moved_wrongly;
  for (const event::OverheadCharge& earlier : std::exchange(state_.waiting, {}))
    rest -= settle(earlier, rest);
  if (is_charged) {
    settle(charge, rest);
  } else {
    add_uncharged(rest, bounded(imported_bytes));
  }
}

void Footprint::apply_sample_of_whole_gpu(const event::OverheadCharge& charge, std::int64_t difference) {
  const bool is_charged = charge.kind != PartKind::unexplained;
  if (is_charged && !state_.others) return;
  const std::int64_t moved = difference - state_.others.value_or(0);
  if (is_charged && is_plausible(charge, moved)) {
    settle(charge, moved);
  } else {
    state_.others = difference;
  }
}

/// When the owner of shared memory frees it or exits, the driver charges the memory to a process that still
/// has it imported. No call of the importer's marks that. So a rise between calls is taken for it, as far as
/// imports go.
void Footprint::add_uncharged(std::int64_t bytes, std::int64_t imported_bytes) {
  const auto is_imported = [](const Part& part) { return part.kind == PartKind::imported; };
  std::int64_t room = imported_bytes;
  for (const Part& part : state_.parts) room -= is_imported(part) ? part.bytes : 0;
  if (bytes > 0 && room > 0) {
    add_to_part({.kind = PartKind::imported, .bytes = std::min(bytes, room), .estimated = true});
    bytes -= std::min(bytes, room);
  } else if (bytes < 0 && room < 0) {
    bytes += shrink_parts(std::min(-bytes, -room), is_imported);
  }
  add_to_part({.bytes = bytes});
  // What is missing for no known reason is memory from before an attach, which has been freed unseen.
  const auto rest = std::ranges::find(state_.parts, PartKind::unexplained, &Part::kind);
  if (rest != state_.parts.end() && rest->bytes < 0)
    add_to_part({.bytes = shrink_parts(-rest->bytes, is_before_attach)});
}

/// Keeps a charge for the next usable sample. Only one without a bound can wait, since it takes all that is
/// left.
void Footprint::defer(const event::OverheadCharge& charge) {
  // This only bounds the state of a program that never gives a usable sample.
  constexpr std::size_t max_waiting = 64;
  auto& waiting = state_.waiting;
  // Threads that launch one kernel at once all see the same growth, which must be charged only once.
  const auto is_same = [&](const event::OverheadCharge& other) {
    return other.kind == charge.kind && other.context == charge.context && other.detail == charge.detail &&
           has_bound(other) == has_bound(charge);
  };
  if (const auto same = std::ranges::find_if(waiting, is_same); same != waiting.end()) {
    same->max_bytes = std::max(same->max_bytes, charge.max_bytes);
    return;
  }
  if (has_bound(charge) ? waiting.size() < max_waiting : std::ranges::all_of(waiting, has_bound))
    waiting.insert(std::ranges::upper_bound(waiting, settling_order(charge), {}, settling_order), charge)
        ->estimated = 1;
}

/// Gives a charge its share of a change in the footprint, and returns that share. A negative one is taken
/// from the parts that are most like the charge.
std::int64_t Footprint::settle(const event::OverheadCharge& charge, std::int64_t change_in_bytes) {
  const std::int64_t share =
      std::clamp(change_in_bytes, -bounded(charge.max_bytes), bounded(charge.max_bytes));
  if (charge.min_mib != 0 && change_in_bytes >> 20U < charge.min_mib) return 0;
  const auto is_same_kind = [&](const Part& part) {
    return part.kind == charge.kind && (part.context == charge.context || part.kind == PartKind::imported);
  };
  // A context creates its heap only once.
  if (charge.kind == PartKind::device_heap && share > 0 && std::ranges::any_of(state_.parts, is_same_kind))
    return 0;
  if (share >= 0) {
    add_to_part(part_for(charge, share));
    return share;
  }
  std::int64_t to_release = -share;
  const auto is_same_name = [&](const Part& part) {
    return is_same_kind(part) && part.name == charge.name && charge.kind != PartKind::local_memory;
  };
  to_release -= shrink_parts(
      to_release, [&](const Part& part) { return is_same_name(part) && part.stack == charge.stack; });
  // Direct capture cannot tell which library's code an unload releases, but it knows the stack that loaded
  // it.
  if (charge.kind == PartKind::code && charge.stack != 0)
    to_release -= shrink_parts(
        to_release, [&](const Part& part) { return is_same_kind(part) && part.stack == charge.stack; });
  to_release -= shrink_parts(to_release, is_same_name);
  to_release -= shrink_parts(to_release, is_same_kind);
  // A context's own part includes local memory for the default stack, so it can shrink with local memory too.
  if (charge.kind == PartKind::local_memory) {
    for (Part& part : state_.parts) {
      if (is_same_kind(part)) part.detail = std::min(part.detail, charge.detail);
    }
    to_release -= shrink_parts(to_release, [&](const Part& part) {
      return part.kind == PartKind::context && part.context == charge.context && part.name == 0;
    });
  }
  return share + to_release;
}

/// Takes up to `bytes` from the parts that `is_wanted` selects, the newest first, and returns what it took.
std::int64_t Footprint::shrink_parts(std::int64_t bytes, auto is_wanted) {
  std::int64_t taken = 0;
  for (auto each = state_.parts.rbegin(); each != state_.parts.rend(); ++each) {
    Part& part = *each;
    const std::int64_t share = is_wanted(part) ? std::clamp<std::int64_t>(part.bytes, 0, bytes - taken) : 0;
    part.bytes -= share;
    taken += share;
  }
  std::erase_if(state_.parts, [](const Part& part) { return part.bytes == 0; });
  total_ -= taken;
  return taken;
}

void Footprint::end_context(std::uint32_t context, Order order) {
  const auto is_in_context = [&](const auto& each) { return each.context == context; };
  const auto is_its_own = [&](const Part& part) {
    return is_in_context(part) && part.kind == PartKind::context && part.name == 0;
  };
  // A context that has no part of its own was there before an attach. Most processes have only the one.
  if (context != 0 && std::ranges::none_of(state_.parts, is_its_own) &&
      shrink_parts(max_total_bytes, is_before_attach) != 0)
    state_.last_change = order;
  if (context == 0 || std::ranges::none_of(state_.parts, is_in_context)) return;
  shrink_parts(max_total_bytes, is_in_context);
  std::erase_if(state_.waiting, is_in_context);
  state_.last_change = order;
  // NVML does not list a process that has no context, so no later sample would clear these parts.
  if (std::ranges::all_of(state_.parts, [](const Part& part) { return part.context == 0; })) {
    shrink_parts(max_total_bytes, [](const Part& part) { return part.kind == PartKind::imported; });
    const auto rest = std::ranges::find(state_.parts, PartKind::unexplained, &Part::kind);
    if (rest != state_.parts.end()) add_to_part({.bytes = -rest->bytes});
  }
}

/// Adds bytes to the part with the same identity, which is created if it is new and removed if it reaches 0.
void Footprint::add_to_part(const Part& part) {
  if (part.bytes == 0) return;
  total_ = bounded_sum(total_, part.bytes);
  auto& parts = state_.parts;
  const auto same = std::ranges::find(parts, identity_of(part), identity_of);
  if (same == parts.end()) {
    parts.push_back(part);
    return;
  }
  same->bytes = bounded_sum(same->bytes, part.bytes);
  same->estimated |= part.estimated;
  if (same->bytes == 0) parts.erase(same);
}

}  // namespace memtally
