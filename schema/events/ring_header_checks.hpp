// Reveals damage to the first page of a ring file. The ring checks its own counters and slots.
#pragma once

#include "schema/events/ring_file.hpp"

namespace memtally {

/// Neither checksum is ever 0.
std::uint64_t identity_checksum_of(const RingHeader& header);
std::uint64_t exit_checksum_of(const RingHeader& header);

/// True of every state that the owner leaves, wherever it is killed.
bool passes_checks(const RingHeader& header);

}  // namespace memtally
