#include "tools/simulate/replay.hpp"

#include <optional>

#include "tools/simulate/cache_model.hpp"
#include "tools/simulate/stream_ordered_pool.hpp"

namespace memtally {
namespace {

constexpr std::uint64_t no_limit = UINT64_MAX;

std::unique_ptr<CacheModel> model_of(const Workload& workload, const Cache& cache, std::uint64_t limit) {
  if (cache.kind == CacheKind::arena)
    return make_arena_cache(workload, rules_of(cache.kind), cache.settings, limit);
  const auto make = cache.settings.expandable_segments ? make_expandable_cache : make_segment_cache;
  return make(workload, rules_of(cache.kind), cache.settings, limit);
}

/// Returns false at the first refusal that would end the program. `recorded` is null unless the recorded run
/// is wanted.
bool replay_through(CacheModel& model, const Workload& workload, RecordedReplay* recorded = nullptr) {
  using Kind = Workload::Operation::Kind;
  std::vector<Chunks::Id> blocks(workload.requests.size());
  for (const auto [kind, index] : workload.operations) {
    if (kind == Kind::take) {
      const Workload::Request& request = workload.requests[index];
      blocks[index] = model.take(request);
      if (blocks[index] == Chunks::none && request.has_fallback)
        blocks[index] = model.take({request.least_bytes(), request.arena, request.is_captured});
      if (blocks[index] == Chunks::none) return false;
      if (recorded != nullptr) recorded->may_be_padded[index] = model.may_be_padded(blocks[index]);
    } else if (kind == Kind::give_back) {
      model.give_back(blocks[index]);
    } else if (kind == Kind::abandon_arena) {
      model.abandon(index);
    } else if (kind == Kind::empty_cache || recorded != nullptr) {
      model.release_idle();
    }
  }
  return true;
}

std::uint64_t peak_of_requests(const Workload& workload, bool with_fallbacks) {
  using Kind = Workload::Operation::Kind;
  std::uint64_t held = 0;
  std::uint64_t peak = 0;
  for (const auto [kind, index] : workload.operations) {
    if (kind != Kind::take && kind != Kind::give_back) continue;
    const Workload::Request& request = workload.requests[index];
    const std::uint64_t bytes = with_fallbacks ? request.least_bytes() : request.bytes;
    held = kind == Kind::take ? held + bytes : held - bytes;
    peak = std::max(peak, held);
  }
  return peak;
}

/// Returns nothing if the workload fails under a limit. Otherwise it would run in just the same way under any
/// limit from the result up to that one.
std::optional<std::uint64_t> limit_used_within(const Workload& workload, const Cache& cache,
                                               std::uint64_t limit) {
  const auto model = model_of(workload, cache, limit);
  return replay_through(*model, workload) ? std::optional(model->limit_used()) : std::nullopt;
}

std::uint64_t bisect_limit(const Workload& workload, const Cache& cache, std::uint64_t too_small,
                           std::uint64_t enough) {
  constexpr std::uint64_t steps_per_whole = 400;
  while (enough > too_small && enough - too_small > std::max<std::uint64_t>(enough / steps_per_whole, 1)) {
    const std::uint64_t limit = too_small + (enough - too_small) / 2;
    const std::optional<std::uint64_t> used = limit_used_within(workload, cache, limit);
    enough = used.value_or(enough);
    if (!used) too_small = limit;
  }
  return enough;
}

/// Returns the reserve of an allocator that takes the same whatever its limit is, and nothing for any other.
std::optional<std::uint64_t> fixed_reserve(const Workload& workload, const Cache& cache) {
  if (cache.kind == CacheKind::stream_ordered) return stream_ordered_reserve(workload);
  return cache.kind == CacheKind::none ? std::optional(requested_peak(workload)) : std::nullopt;
}

}  // namespace

std::uint64_t requested_peak(const Workload& workload) { return peak_of_requests(workload, false); }

std::uint64_t least_needed(const Workload& workload) { return peak_of_requests(workload, true); }

std::uint64_t endless_reserve(const Workload& workload, const Cache& cache) {
  if (const auto reserve = fixed_reserve(workload, cache)) return *reserve;
  const auto model = model_of(workload, cache, no_limit);
  replay_through(*model, workload);
  return model->peak_reserved();
}

bool runs_within(const Workload& workload, const Cache& cache, std::uint64_t limit) {
  if (const auto reserve = fixed_reserve(workload, cache)) return *reserve <= limit;
  return limit_used_within(workload, cache, limit).has_value();
}

CacheNeeds needs_of(const Workload& workload, const Cache& cache) {
  if (const auto reserve = fixed_reserve(workload, cache)) return {*reserve, *reserve};
  const auto endless = model_of(workload, cache, no_limit);
  replay_through(*endless, workload);
  const std::uint64_t bisected = bisect_limit(workload, cache, least_needed(workload), endless->limit_used());
  // Higher limits that fail all the same have been seen up to a quarter above. They are looked for from the
  // top down.
  constexpr std::uint64_t steps_per_whole = 40;
  std::uint64_t enough = std::min(endless->limit_used(), bisected + bisected / 3);
  for (std::uint64_t limit = 0;
       (limit = enough - enough / steps_per_whole - 1) > bisected && enough > bisected;) {
    const std::optional<std::uint64_t> used = limit_used_within(workload, cache, limit);
    if (!used) return {endless->peak_reserved(), bisect_limit(workload, cache, limit, enough)};
    enough = *used;
  }
  return {endless->peak_reserved(), std::min(bisected, enough)};
}

RecordedReplay replay_as_recorded(const Workload& workload, const Cache& cache) {
  RecordedReplay result{.may_be_padded = std::vector<bool>(workload.requests.size())};
  const auto model = model_of(workload, cache, no_limit);
  replay_through(*model, workload, &result);
  result.reserved_peak = model->peak_reserved();
  return result;
}

}  // namespace memtally
