#include "inject/allocators/adapter.hpp"

#include <utility>

#include "schema/base/process.hpp"
#include "schema/events/allocators.hpp"

namespace memtally {

AllocatorAdapter::AllocatorAdapter(std::string_view pool_name, Hooks hooks) noexcept
    : pool_name_(pool_name), hooks_(hooks), next_(std::exchange(first, this)) {}

// The row is looked up at its first use, where an error stops only the recording and not the program.
Allocator AllocatorAdapter::id() const {
  if (id_.load(std::memory_order_relaxed) == not_looked_up)
    id_ = static_cast<int>(allocator_named(pool_name_).id);
  return static_cast<Allocator>(id_.load(std::memory_order_relaxed));
}

void AllocatorAdapter::block_taken(Recorder& recorder, DeviceId device, std::uint64_t address,
                                   std::uint64_t bytes, StackId stack, const BlockDetails& details) const {
  Recorder::driver_refusals = 0;
  event::BlockTaken taken{.time = now(),
                          .address = address,
                          .bytes = bytes,
                          .thread = thread_id(),
                          .stack = stack,
                          .pool = pool_name(recorder),
                          .device = device,
                          .allocator = id(),
                          .level = details.level,
                          .stream = recorder.devices.block_stream(details.stream),
                          .label = details.label};
  taken.grad_enabled = details.grad_enabled ? 1 : 0;
  if (details.requested_bytes != 0 && details.requested_bytes <= bytes)
    taken.set_padding(bytes - details.requested_bytes);
  recorder.emitter.push(taken);
}

void AllocatorAdapter::block_returned(Recorder& recorder, std::uint64_t address,
                                      event::HeapLevel level) const {
  recorder.emitter.push(
      event::BlockReturned{.time = now(), .address = address, .allocator = id(), .level = level});
}

void AllocatorAdapter::block_refused(Recorder& recorder, DeviceId device, std::uint64_t bytes,
                                     StackId stack) const {
  const TextId name = pool_name(recorder);
  recorder.refused({.bytes = bytes,
                    .stack = stack,
                    .api = name,
                    .error = recorder.emitter.intern("OutOfMemoryError"),
                    .name = name,
                    .device = device,
                    .purpose = Purpose::block},
                   true);
}

Recorder::AllocatorHooks AllocatorAdapter::hooks_of_all() {
  const auto library_seen = [](const LoadedModule& library) {
    for (const AllocatorAdapter* adapter = first; adapter != nullptr; adapter = adapter->next_) {
      if (adapter->hooks_.library_seen != nullptr) adapter->hooks_.library_seen(library);
    }
  };
  const auto pool_block_granted = [](Recorder& recorder, const event::Allocation& block) {
    for (const AllocatorAdapter* adapter = first; adapter != nullptr; adapter = adapter->next_) {
      if (adapter->hooks_.pool_block_granted != nullptr) adapter->hooks_.pool_block_granted(recorder, block);
    }
  };
  return {library_seen, pool_block_granted};
}

}  // namespace memtally
