// Turns a trace into what the models of allocators replay.
#pragma once

#include "tools/analysis/fit/cache_trace.hpp"

namespace memtally {

using ArenaKey = std::pair<std::uint32_t, std::uint32_t>;  ///< The graph pool and the stream.

/// Request number i of a workload is block number i of its trace.
struct RecordedWorkload {
  /// Its requests have the sizes that the program asked for, as far as those can be told.
  Workload workload;
  /// The true size of these requests may be up to a mebibyte lower.
  std::vector<bool> may_be_padded;
  std::vector<ArenaKey> arenas;
  /// This is what the model reserves when it is given the recorded blocks. It should equal
  /// CacheTrace::recorded_reserve.
  std::uint64_t replayed_reserve = 0;
};

RecordedWorkload workload_of(const CacheTrace& trace);

}  // namespace memtally
