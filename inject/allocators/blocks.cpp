#include "inject/allocators/blocks.hpp"

#include "schema/base/process.hpp"

namespace memtally {

TextId pool_name(Recorder& recorder, Allocator allocator) {
  static std::array<std::atomic<TextId>, pool_names.size()> ids;
  const auto index = static_cast<std::size_t>(allocator);
  return recorder.names.id(pool_names.at(index), ids.at(index));
}

void block_taken(Recorder& recorder, Allocator allocator, DeviceId device, std::uint64_t address,
                 std::uint64_t bytes, StackId stack, event::HeapLevel level) {
  Recorder::driver_refusals = 0;
  recorder.ring.push(event::BlockTaken{.time = now(),
                                       .address = address,
                                       .bytes = bytes,
                                       .thread = thread_id(),
                                       .stack = stack,
                                       .pool = pool_name(recorder, allocator),
                                       .device = device,
                                       .allocator = allocator,
                                       .level = level});
}

void blocks_returned(Recorder& recorder, Allocator allocator, std::uint64_t address, event::HeapLevel level) {
  recorder.ring.push(
      event::BlockReturned{.time = now(), .address = address, .allocator = allocator, .level = level});
}

void block_refused(Recorder& recorder, Allocator allocator, DeviceId device, std::uint64_t bytes,
                   StackId stack) {
  const TextId name = pool_name(recorder, allocator);
  recorder.refused({.bytes = bytes,
                    .stack = stack,
                    .api = name,
                    .error = recorder.names.id("OutOfMemoryError"),
                    .name = name,
                    .device = device,
                    .purpose = Purpose::block},
                   true);
}

}  // namespace memtally
