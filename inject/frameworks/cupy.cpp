// The native end of memtally_cupy.py.
#include "inject/frameworks/blocks.hpp"

/// A positive change takes a block, or is refused if the address is 0. A negative one returns it.
extern "C" __attribute__((visibility("default"))) void memtally_cupy_block(int device, std::uint64_t address,
                                                                           std::int64_t change) {
  using namespace memtally;
  record([&](Recorder& recorder) {
    if (change < 0) return blocks_returned(recorder, Allocator::cupy, address);
    const DeviceId id = recorder.devices.by_ordinal(device);
    const auto bytes = static_cast<std::uint64_t>(change);
    const StackId stack = recorder.stacks.capture_beyond_script();
    address != 0 ? block_taken(recorder, Allocator::cupy, id, address, bytes, stack)
                 : block_refused(recorder, Allocator::cupy, id, bytes, stack);
  });
}
