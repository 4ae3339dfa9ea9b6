#include "schema/events/ring_survey.hpp"

#include <algorithm>

namespace memtally {
namespace {

/// A thread leaves at most one slot unpublished, so a whole page of them is taken for a page that was lost.
constexpr std::uint64_t slots_in_a_page = 4096 / sizeof(Slot);

/// In version 1, a zeroed last page shows only as so many unpublished slots at the end.
constexpr std::uint64_t unlikely_tail_in_version_1 = 16;

/// Returns the position after the last event from `start` on. The search ends at the first whole page without
/// an event.
std::uint64_t end_of_events(const Ring& ring, std::uint64_t start, std::uint64_t limit) {
  std::uint64_t end = start;
  for (std::uint64_t position = start; position < std::min(limit, end + slots_in_a_page); ++position) {
    if (ring.read(position)) end = position + 1;
  }
  return end;
}

}  // namespace

RingSurvey survey_ring(const Ring& ring, std::uint64_t stored) {
  using Fault = RingSurvey::Fault;
  const std::uint64_t claimed = ring.claimed();
  const std::uint64_t lap_end = stored + ring.capacity();
  if (claimed > lap_end) {
    const std::uint64_t last_page = claimed - std::min(slots_in_a_page, ring.capacity());
    if (end_of_events(ring, last_page, claimed) != last_page)
      return {claimed - ring.capacity(), claimed, Fault::database_is_older};
    return {stored, end_of_events(ring, stored, lap_end), Fault::damaged};
  }
  if (claimed < stored && !ring.read(stored - 1)) return {stored, stored, Fault::ring_is_older};

  const std::uint64_t unlikely_tail =
      ring.version() == RingVersion::checked ? slots_in_a_page : unlikely_tail_in_version_1;
  // The count is read again, since threads of a process that is exiting may still be pushing.
  const std::uint64_t end = end_of_events(ring, stored, lap_end);
  const bool is_damaged = end > ring.claimed() || claimed >= end + unlikely_tail || !ring.counts_are_intact();
  if (is_damaged) return {stored, std::max(claimed, end), Fault::damaged};
  return {stored, claimed};
}

}  // namespace memtally
