#include "tools/analysis/growth/idle_reserve.hpp"

#include <algorithm>
#include <set>

namespace memtally {
namespace {

using Segments = std::span<const GrownSegment>;

/// Fewer streams or pools than this are a fixed set, and cannot be why a reserve keeps growing.
constexpr std::size_t min_holders = 4;

template <class Wanted>
std::uint64_t idle_where(Segments segments, Wanted is_wanted) {
  std::uint64_t bytes = 0;
  for (const GrownSegment& segment : segments) bytes += is_wanted(segment) ? segment.idle_bytes() : 0;
  return bytes;
}

template <class Wanted>
bool is_mostly(Segments segments, Wanted is_wanted) {
  return 2 * idle_where(segments, is_wanted) > idle_where(segments, [](const GrownSegment&) { return true; });
}

/// Returns the number of captures that had a pool to themselves.
std::uint64_t private_pools_in(Segments segments) {
  std::set<std::uint32_t> captures;
  for (const GrownSegment& segment : segments) {
    if (segment.serves_later_capture) return 1;
    if (segment.request.capture != 0) captures.insert(segment.request.capture);
  }
  return captures.size();
}

/// Returns the number of streams, or 1 if one of them has most of the idle memory.
std::uint64_t streams_in(Segments segments) {
  std::map<std::uint32_t, std::uint64_t> idle;
  for (const GrownSegment& segment : segments) idle[segment.request.stream] += segment.idle_bytes();
  const std::uint32_t fullest =
      std::ranges::max_element(idle, {}, [](const auto& entry) { return entry.second; })->first;
  return is_mostly(segments, [&](const GrownSegment& segment) { return segment.request.stream == fullest; })
             ? 1
             : idle.size();
}

/// Returns whether the later requests were larger than the early ones, and so too large for the room that
/// those had left.
bool requests_outgrew_segments(Segments segments) {
  std::vector<std::uint64_t> early;
  for (const GrownSegment& segment : segments.first(segments.size() / 4 + 1))
    early.push_back(segment.request.bytes);
  // The largest tenth is left out, since a library's workspace may be among them.
  std::ranges::sort(early, std::greater());
  const std::uint64_t largest_early = early[early.size() / 10];
  return is_mostly(segments.subspan(segments.size() / 2),
                   [&](const GrownSegment& segment) { return segment.request.bytes > largest_early; });
}

}  // namespace

std::uint64_t GrownSegment::idle_bytes() const {
  std::uint64_t used = 0;
  for (const auto& entry : live) used += entry.second;
  return bytes - std::min(bytes, used);
}

IdleCause cause_of_idle(Segments segments, bool has_several_streams) {
  IdleCause cause;
  const bool is_captured =
      is_mostly(segments, [](const GrownSegment& segment) { return segment.request.capture != 0; });
  if (const std::uint64_t pools = private_pools_in(segments); is_captured && pools >= min_holders) {
    cause = {GrowthKind::private_pools, pools};
  } else if (const std::uint64_t streams = streams_in(segments); streams >= min_holders) {
    cause = {GrowthKind::tied_to_streams, streams};
  } else if (requests_outgrew_segments(segments)) {
    cause.kind = GrowthKind::outgrown_segments;
  } else if (is_mostly(segments, [](const GrownSegment& segment) { return !segment.live.empty(); })) {
    cause.kind = GrowthKind::pinned_segments;
  } else if (has_several_streams) {
    // An earlier segment of the same stream would have fitted, so its block was freed but could not be reused
    // yet.
    cause.kind = GrowthKind::waiting_frees;
  }
  for (const GrownSegment& segment : segments) {
    const bool is_pinned = cause.kind == GrowthKind::pinned_segments && !segment.live.empty();
    const StackId stack =
        is_pinned ? std::ranges::max_element(segment.live, {}, [](const auto& entry) { return entry.second; })
                        ->first
                  : segment.request.stack;
    cause.idle_by_stack[stack] += {segment.idle_bytes(), 1};
  }
  return cause;
}

}  // namespace memtally
