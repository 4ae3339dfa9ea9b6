// Works out from addresses where a cache put its blocks.
#pragma once

#include <vector>

#include "tools/analysis/roles/passes.hpp"

namespace memtally {

inline constexpr std::size_t no_home = SIZE_MAX;

/// Returns for each block the index of the driver's block that it lies in, or no_home. Blocks of
/// stream-ordered pools and mapped memory are nobody's home. Both lists are in the order in which their
/// blocks were taken.
std::vector<std::size_t> homes_of(const std::vector<TracedBlock>& blocks,
                                  const std::vector<DriverBlockRecord>& driver_blocks);

/// Graph pools are numbered from 1, and 0 stands for the ordinary memory.
struct GraphPools {
  std::vector<std::uint32_t> of_blocks;
  std::vector<std::uint32_t> of_segments;
};

/// A recording says in which capture a block was taken, but not from which pool. A segment belongs to a pool
/// if it ever held a captured block, and captures that used the same segment share their pool.
GraphPools find_graph_pools(const std::vector<TracedBlock>& blocks,
                            const std::vector<DriverBlockRecord>& segments);

}  // namespace memtally
