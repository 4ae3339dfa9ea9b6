#include "schema/footprint.hpp"

#include <algorithm>
#include <cstdlib>
#include <tuple>
#include <utility>

namespace memtally {
namespace {

/// The driver takes plain memory in pages of 2 MiB, and gives a page back with its last block.
constexpr unsigned page_bits = 21;

/// No GPU comes near it. It keeps the sums from overflowing on a damaged file.
constexpr std::int64_t largest = std::int64_t{1} << 48U;

std::int64_t bounded(std::uint64_t bytes) {
  return static_cast<std::int64_t>(std::min<std::uint64_t>(bytes, largest));
}

std::int64_t bounded_sum(std::int64_t first, std::int64_t second) {
  return std::clamp(first + second, -largest * 64, largest * 64);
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

Part part_for(const event::Claim& claim, std::int64_t bytes) {
  return {claim.kind, claim.name, 0, claim.context, claim.detail, claim.stack, bytes, claim.estimated != 0};
}

bool has_bound(const event::Claim& claim) { return claim.most != event::Claim::unlimited; }

/// Among claims on one change, those that know their size go first. Next are those that guess from the size
/// of what is left, and last is one that takes it all.
int turn_of(const event::Claim& claim) {
  if (!has_bound(claim)) return 2;
  return claim.least_mib != 0 ? 1 : 0;
}

/// Whether one call can have moved that much. If not, a neighbour had a hand in it.
bool is_plausible(const event::Claim& claim, std::int64_t bytes) {
  constexpr std::int64_t mib = 1 << 20U;
  if (has_bound(claim)) return true;
  if (claim.kind == PartKind::context) return std::abs(bytes) <= (claim.name == 0 ? 1000 : 16) * mib;
  return std::abs(bytes) <= (claim.kind == PartKind::rounding ? 64 : 512) * mib;
}

}  // namespace

Footprint::Footprint(State state) : state_(std::move(state)) {
  if (state_.others) state_.others = std::clamp(*state_.others, -largest, largest);
  for (Part& part : state_.parts) {
    part.bytes = std::clamp(part.bytes, -largest, largest);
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
  book_block(block, module, 1, order);
}

void Footprint::remove_block(const event::Allocation& block, std::uint32_t module, Order order) {
  book_block(block, module, -1, order);
}

void Footprint::book_block(const event::Allocation& block, std::uint32_t module, int sign, Order order) {
  const std::int64_t before = total_;
  const std::int64_t bytes = sign * bounded(block.bytes);
  change({.kind = PartKind::allocated, .module = module, .bytes = bytes});
  if (const auto pool = pool_of(block)) {
    const std::int64_t was_idle = idle_in(*pool);
    use_pool(*pool, bytes);
    change(idle_part(*pool, idle_in(*pool) - was_idle));
  } else if (block.space == Space::pointer) {
    change({.kind = PartKind::rounding, .bytes = sign * count_pages(block, sign) * (1 << page_bits) - bytes});
  }
  if (total_ != before) state_.last_change = order;
}

/// How many pages the block has to itself.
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
  change(idle_part(pool.id, idle_in(pool.id) - was_idle));
  state_.last_change = order;
}

// The reserve of a pool that was destroyed with blocks still out cannot be asked for.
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

void Footprint::apply(const event::Gauge& gauge) {
  if (gauge.source == Source::device && state_.source != Source::device) {
    state_.others.reset();
    state_.waiting.clear();
  }
  state_.source = gauge.source;
}

void Footprint::apply(const event::Reading& reading, Order order, std::uint64_t imported_bytes) {
  const event::Claim& claim = reading.claim;
  const bool is_claimed = claim.kind != PartKind::unexplained;
  const bool is_good = reading.bytes != event::Reading::disturbed && state_.last_change <= reading.as_of;
  const std::int64_t difference = bounded(reading.bytes) - total_;
  // A claim with a bound is followed by the rest of its measurement, which it must not put out of date.
  const bool has_sequel = is_good && has_bound(claim);
  if (is_good || is_claimed) state_.last_change = has_sequel ? reading.as_of : order;

  if (state_.source == Source::device) {
    if (!is_good) return state_.others.reset();
    if (!is_claimed) state_.others = difference;
    if (!is_claimed || !state_.others) return;
    const std::int64_t moved = difference - *state_.others;
    is_plausible(claim, moved) ? void(settle(claim, moved)) : void(state_.others = difference);
    return;
  }
  if (!is_good) return is_claimed ? wait(claim) : void();
  if (has_sequel && !state_.waiting.empty()) return wait(claim);
  std::int64_t rest = difference;
  for (const event::Claim& earlier : std::exchange(state_.waiting, {})) rest -= settle(earlier, rest);
  if (is_claimed) {
    settle(claim, rest);
  } else {
    book_unclaimed(rest, bounded(imported_bytes));
  }
}

/// When the owner of shared memory frees it or exits, the driver charges the memory to a process that still
/// has it imported. No call of the importer's marks that. So a rise between calls is taken for it, as far as
/// imports go.
void Footprint::book_unclaimed(std::int64_t bytes, std::int64_t imported_bytes) {
  const auto is_imported = [](const Part& part) { return part.kind == PartKind::imported; };
  std::int64_t room = imported_bytes;
  for (const Part& part : state_.parts) room -= is_imported(part) ? part.bytes : 0;
  if (bytes > 0 && room > 0) {
    change({.kind = PartKind::imported, .bytes = std::min(bytes, room), .estimated = true});
    bytes -= std::min(bytes, room);
  } else if (bytes < 0 && room < 0) {
    bytes += give_back(std::min(-bytes, -room), is_imported);
  }
  change({.bytes = bytes});
}

void Footprint::wait(const event::Claim& claim) {
  constexpr std::size_t most_waiting = 64;
  auto& waiting = state_.waiting;
  // Threads that launch one kernel at once all see the same growth.
  const auto is_same = [&](const event::Claim& other) {
    return other.kind == claim.kind && other.context == claim.context && other.detail == claim.detail &&
           has_bound(other) == has_bound(claim);
  };
  if (const auto same = std::ranges::find_if(waiting, is_same); same != waiting.end()) {
    same->most = std::max(same->most, claim.most);
    return;
  }
  if (has_bound(claim) ? waiting.size() < most_waiting : std::ranges::all_of(waiting, has_bound))
    waiting.insert(std::ranges::upper_bound(waiting, turn_of(claim), {}, turn_of), claim)->estimated = 1;
}

/// Returns how much of the change the claim took.
std::int64_t Footprint::settle(const event::Claim& claim, std::int64_t change_in_bytes) {
  const std::int64_t share = std::clamp(change_in_bytes, -bounded(claim.most), bounded(claim.most));
  if (claim.least_mib != 0 && change_in_bytes >> 20U < claim.least_mib) return 0;
  const auto is_same_kind = [&](const Part& part) {
    return part.kind == claim.kind && (part.context == claim.context || part.kind == PartKind::imported);
  };
  // A context makes its heap once.
  if (claim.kind == PartKind::device_heap && share > 0 && std::ranges::any_of(state_.parts, is_same_kind))
    return 0;
  if (share >= 0) {
    change(part_for(claim, share));
    return share;
  }
  std::int64_t owed = -share;
  const auto is_same_name = [&](const Part& part) {
    return is_same_kind(part) && part.name == claim.name && claim.kind != PartKind::local_memory;
  };
  owed -= give_back(owed, [&](const Part& part) { return is_same_name(part) && part.stack == claim.stack; });
  owed -= give_back(owed, is_same_name);
  owed -= give_back(owed, is_same_kind);
  // A new context comes with local memory for the default stack.
  if (claim.kind == PartKind::local_memory) {
    for (Part& part : state_.parts) {
      if (is_same_kind(part)) part.detail = std::min(part.detail, claim.detail);
    }
    owed -= give_back(owed, [&](const Part& part) {
      return part.kind == PartKind::context && part.context == claim.context && part.name == 0;
    });
  }
  return share + owed;
}

/// Takes up to `bytes` from these parts, the newest first, and returns what it took.
std::int64_t Footprint::give_back(std::int64_t bytes, auto is_wanted) {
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
  const auto is_its = [&](const auto& each) { return each.context == context; };
  if (context == 0 || std::ranges::none_of(state_.parts, is_its)) return;
  give_back(largest * 64, is_its);
  std::erase_if(state_.waiting, is_its);
  state_.last_change = order;
  // NVML does not list a process without a context, so no reading would put this right.
  if (std::ranges::all_of(state_.parts, [](const Part& part) { return part.context == 0; })) {
    give_back(largest * 64, [](const Part& part) { return part.kind == PartKind::imported; });
    const auto rest = std::ranges::find(state_.parts, PartKind::unexplained, &Part::kind);
    if (rest != state_.parts.end()) change({.bytes = -rest->bytes});
  }
}

/// Adds the part's bytes to those of the same part. One with none left goes.
void Footprint::change(const Part& part) {
  if (part.bytes == 0) return;
  total_ = bounded_sum(total_, part.bytes);
  auto& parts = state_.parts;
  const auto same = std::ranges::find(parts, identity_of(part), identity_of);
  if (same == parts.end()) return parts.push_back(part);
  same->bytes = bounded_sum(same->bytes, part.bytes);
  same->estimated |= part.estimated;
  if (same->bytes == 0) parts.erase(same);
}

}  // namespace memtally
