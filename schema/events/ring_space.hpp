#pragma once

#include "schema/base/file.hpp"

namespace memtally {

/// Gives back the disk space that dead processes had reserved for their rings and never used, in the folder
/// of `own_ring`. Without this, each worker that leaves by _exit would keep a whole ring until the first
/// report. No event is read or changed, and the work takes a bounded time.
void release_dead_rings(const Path& own_ring) noexcept;

}  // namespace memtally
