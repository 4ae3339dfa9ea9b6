// The one file that a new allocator needs. In the product it would lie in inject/allocators/.
#include "inject/allocators/adapter.hpp"

namespace {

const memtally::AllocatorAdapter toy_adapter("Toy", {});

}  // namespace

/// The toy allocator calls this with the size of a block that it hands out, or with 0 for one that it takes
/// back.
extern "C" __attribute__((visibility("default"))) void memtally_toy_block(std::uint64_t address,
                                                                          std::uint64_t bytes) {
  memtally::record([&](memtally::Recorder& recorder) {
    if (bytes == 0) {
      toy_adapter.block_returned(recorder, address);
    } else {
      toy_adapter.block_taken(recorder, memtally::no_device, address, bytes, recorder.stacks.capture());
    }
  });
}
