// CUDA's stream-ordered pools, behind cudaMallocAsync.
#pragma once

#include "tools/simulate/workload.hpp"

namespace memtally {

/// A pool places its blocks in one long range of addresses, and backs that with pages of 32 MiB. When it
/// needs a page, it first moves one that no live block touches. So what it reserves is the most pages that
/// are touched at once, and a smaller card cannot lower that. Blocks without a recorded address are placed by
/// best fit.
std::uint64_t stream_ordered_reserve(const Workload& workload);

}  // namespace memtally
