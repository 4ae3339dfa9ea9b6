// The events of allocators inside the program.
#pragma once

#include "inject/cuda/recorder.hpp"

namespace memtally {

/// The name of its pool, where that has none of its own.
TextId pool_name(Recorder& recorder, Allocator allocator);

void block_taken(Recorder& recorder, Allocator allocator, DeviceId device, std::uint64_t address,
                 std::uint64_t bytes, StackId stack, event::HeapLevel level = event::no_heap_level);
void blocks_returned(Recorder& recorder, Allocator allocator, std::uint64_t address,
                     event::HeapLevel level = event::no_heap_level);
/// The allocator has given up, and is about to raise its error.
void block_refused(Recorder& recorder, Allocator allocator, DeviceId device, std::uint64_t bytes,
                   StackId stack);

}  // namespace memtally
