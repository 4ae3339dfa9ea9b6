// Sees inside PyTorch's caching allocator, through the two calls by which it reports to PyTorch's profiler.
#pragma once

#include "inject/stacks/stack_tree.hpp"

namespace memtally {

/// The allocator asks the driver for a segment before it hands out a block. So it is enough to do this when
/// its module first shows on a stack, however late that was loaded.
void hook_if_pytorch(const LoadedModule& module);

bool is_made_by_pytorch(const StackTree& stacks, StackId stack);

}  // namespace memtally
