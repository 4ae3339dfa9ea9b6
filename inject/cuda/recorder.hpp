#pragma once

#include "inject/cuda/devices.hpp"
#include "inject/cuda/driver.hpp"
#include "inject/cuda/first_uses.hpp"
#include "inject/cuda/footprint_hooks.hpp"
#include "inject/cuda/graphs.hpp"
#include "inject/cuda/modules.hpp"
#include "inject/cuda/pools.hpp"
#include "inject/cuda/use_scanner.hpp"
#include "inject/emit/emitter.hpp"
#include "inject/stacks/stack_tree.hpp"

namespace memtally {

/// The state that decoders and allocator adapters need to turn calls into events. Every member may be used
/// from any thread.
struct Recorder {
  /// What the adapters in inject/allocators/ are told.
  struct AllocatorHooks {
    StackTree::LibraryObserver library_seen;
    /// The driver has granted a block from a stream-ordered pool or for a graph.
    void (*pool_block_granted)(Recorder& recorder, const event::Allocation& block);
  };

  Recorder(Emitter& its_emitter, const Driver& its_driver, const HandleIds& its_ids,
           const AllocatorHooks& hooks)
      : emitter(its_emitter), driver(its_driver), ids(its_ids), allocators(hooks) {}

  /// Hooks in other libraries get no argument of ours, and find the recorder here. It is null until CUDA
  /// starts.
  static inline std::atomic<Recorder*> current{nullptr};
  /// How often the driver has refused this thread since the thread last got a block from an allocator.
  static inline thread_local std::uint32_t driver_refusals = 0;

  /// Records a refused request, after adding the time, the thread and, if memory ran out, what the GPU held.
  void refused(event::Failure failure, bool out_of_memory);

  /// Turns --uses on, if the driver allows it. This must be called before any call is decoded.
  void follow_uses();

  // The capture layer reports these events, which happen inside driver calls.
  void context_created(CUcontext context);
  void context_ending(CUcontext context);
  void module_loaded(CUcontext context, std::uint32_t id, std::string_view cubin);
  void module_unloading(CUcontext context, std::uint32_t id);

  Emitter& emitter;
  const Driver& driver;
  const HandleIds& ids;
  const AllocatorHooks allocators;
  StackTree stacks{emitter, allocators.library_seen};
  Devices devices{driver, ids, emitter};
  Pools pools{driver, devices, emitter};
  Graphs graphs{driver, devices};
  CudaModules modules{driver, emitter};
  FirstUses uses;  ///< Which kernels and graphs have been used, since only a first use can take memory.
  std::unique_ptr<UseScanner> use_scanner;  ///< This is null without --uses.
  /// This is set once the program measures itself in a recording that began late. Frees then tell their
  /// sizes.
  std::atomic<bool> needs_freed_sizes{false};
  /// The session sets this before any call is decoded.
  FootprintHooks* footprint = nullptr;
};

/// Runs a hook's `work` with the recorder, as Emitter::guarded() does. It is not run before CUDA has started.
template <class Work>
void record(Work work) noexcept {
  if (Recorder* recorder = Recorder::current) recorder->emitter.guarded([&] { work(*recorder); });
}

}  // namespace memtally
