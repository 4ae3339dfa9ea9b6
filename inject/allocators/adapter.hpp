// What an adapter needs in order to record the blocks of an allocator inside the program.
// docs/architecture.md has the recipe for adding one.
#pragma once

#include "inject/cuda/recorder.hpp"

namespace memtally {

/// What an adapter may know of a block, beyond its place and its stack.
struct BlockDetails {
  CUstream stream = nullptr;  ///< This is for an allocator that keeps the idle memory of each stream apart.
  event::HeapLevel level = event::no_heap_level;
  TextId label = 0;
  bool grad_enabled = false;
  std::uint64_t requested_bytes = 0;  ///< This is what the program asked for, or 0 if that is not known.
};

/// Each allocator's file in this folder defines one of these at namespace scope, which also registers it.
class AllocatorAdapter {
 public:
  /// Either may be null.
  struct Hooks {
    /// A shared library has appeared on a stack for the first time. An allocator asks the driver for memory
    /// before it hands out a block, so this is early enough to hook it, however late its library was loaded.
    void (*library_seen)(const LoadedModule& library) = nullptr;
    /// The driver has granted a block from a stream-ordered pool or for a graph.
    void (*pool_block_granted)(Recorder& recorder, const event::Allocation& block) = nullptr;
  };

  /// `pool_name` names the allocator's row in schema/events/allocators.cpp.
  AllocatorAdapter(std::string_view pool_name, Hooks hooks) noexcept;
  AllocatorAdapter(const AllocatorAdapter&) = delete;
  AllocatorAdapter& operator=(const AllocatorAdapter&) = delete;

  /// Records a block that the allocator has handed out. With no_device, it is on the GPU of the memory around
  /// it.
  void block_taken(Recorder& recorder, DeviceId device, std::uint64_t address, std::uint64_t bytes,
                   StackId stack, const BlockDetails& details = {}) const;
  /// This must be called before the allocator can hand the address out again.
  void block_returned(Recorder& recorder, std::uint64_t address,
                      event::HeapLevel level = event::no_heap_level) const;
  /// An adapter that knows the size of a block at its return calls this first. `describe` returns the block's
  /// GPU and bytes, and is called only if the block may be older than the recording.
  template <class Describe>
  static void tell_size(Recorder& recorder, std::uint64_t address, Describe describe) {
    if (!recorder.needs_freed_sizes.load(std::memory_order_relaxed)) return;
    const std::pair<DeviceId, std::uint64_t> block = describe();
    if (block.first != no_device)
      recorder.emitter.push(
          event::FreedSize{.address = address, .bytes = block.second, .device = block.first, .is_in_use = 1});
  }
  /// Records that the allocator has given up on a request, and is about to raise its error.
  void block_refused(Recorder& recorder, DeviceId device, std::uint64_t bytes, StackId stack) const;

  [[nodiscard]] Allocator id() const;
  [[nodiscard]] TextId pool_name(Recorder& recorder) const {
    return recorder.emitter.intern(pool_name_, name_id_);
  }

  /// An adapter sets this once it will see every block, so that having seen none means that none was taken.
  static inline std::atomic<bool> is_any_hooked{false};

  /// Returns hooks that call those of every adapter.
  static Recorder::AllocatorHooks hooks_of_all();

 private:
  static constexpr int not_looked_up = -1;
  static inline const AllocatorAdapter* first = nullptr;

  std::string_view pool_name_;
  Hooks hooks_;
  const AllocatorAdapter* next_;
  mutable std::atomic<int> id_{not_looked_up};
  mutable std::atomic<TextId> name_id_{0};
};

}  // namespace memtally
