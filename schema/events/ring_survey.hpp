#pragma once

#include "schema/events/ring.hpp"

namespace memtally {

/// What a ring holds beyond the events that its database has.
struct RingSurvey {
  enum class Fault : std::uint8_t {
    none,
    damaged,
    ring_is_older,      ///< The files were copied at different times.
    database_is_older,  ///< The same, or the database's log was left behind.
  };

  // The positions that are left to store.
  std::uint64_t start = 0;
  std::uint64_t stop = 0;
  Fault fault = Fault::none;
};

/// `stored` is the position that the database has reached. The ring's count of claims is believed only as far
/// as the slots bear it out. Damage to single slots is left for whoever reads them to find.
RingSurvey survey_ring(const Ring& ring, std::uint64_t stored);

}  // namespace memtally
