// Reveals damage to the first page of a ring file. The ring checks its own counters and slots.
#pragma once

#include "schema/events/ring_file.hpp"

namespace memtally {

/// Neither checksum is ever 0.
std::uint64_t identity_checksum_of(const RingHeader& header);
std::uint64_t exit_checksum_of(const RingHeader& header);

/// Returns true for every state in which the owner can leave the header, at whatever instant it is killed.
bool passes_checks(const RingHeader& header);

}  // namespace memtally
