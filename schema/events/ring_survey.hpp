#pragma once

#include "schema/events/ring.hpp"

namespace memtally {

/// Which of a ring's events its database does not have yet, and whether the two files fit together.
struct RingSurvey {
  enum class Fault : std::uint8_t {
    none,
    damaged,
    ring_is_older,      ///< The files were copied at different times.
    database_is_older,  ///< So were these, or the database was copied without its -wal file.
  };

  // The positions that are left to store.
  std::uint64_t start = 0;
  std::uint64_t stop = 0;
  Fault fault = Fault::none;
};

/// `stored` is the position that the database has reached. The ring's counter of claimed slots may be
/// damaged, so it is trusted only as far as the slots confirm it. Damage to single slots is found later, when
/// they are read.
RingSurvey survey_ring(const Ring& ring, std::uint64_t stored);

}  // namespace memtally
