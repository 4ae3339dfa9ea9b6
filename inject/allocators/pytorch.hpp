// Sees inside PyTorch's caching allocator, through the two calls by which it reports to PyTorch's profiler.
#pragma once

#include "inject/host/modules.hpp"
#include "schema/events/event.hpp"

namespace memtally {

struct Recorder;

/// The allocator asks the driver for a segment before it hands out a block. So it is enough to do this when
/// its module first shows on a stack, however late that was loaded.
void hook_if_pytorch(const LoadedModule& module);

bool has_met_pytorch();

/// For a block of a pool or a graph. On its cudaMallocAsync back end PyTorch has no cache and calls no hook:
/// each such block that it takes is a tensor, which ends with its memory.
void book_if_tensor(Recorder& recorder, const event::Allocation& block);

}  // namespace memtally
