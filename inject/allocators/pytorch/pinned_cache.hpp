// PyTorch's cache of pinned host memory takes a block from the driver for each request, rounded up to a power
// of two. The blocks are recorded like any others, and this adds what the program had asked for.
#pragma once

namespace memtally {

/// Does nothing if it has succeeded before, or if this PyTorch is older than 2.8.
void hook_pinned_cache();

}  // namespace memtally
