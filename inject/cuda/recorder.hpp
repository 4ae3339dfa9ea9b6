#pragma once

#include "inject/cuda/modules.hpp"
#include "inject/capture/cupti/activity.hpp"
#include "inject/capture/cupti/cupti.hpp"
#include "inject/cuda/devices.hpp"
#include "inject/cuda/driver.hpp"
#include "inject/footprint/overhead_tracker.hpp"
#include "inject/allocators/pytorch.hpp"
#include "inject/cuda/graphs.hpp"
#include "inject/host/threads.hpp"
#include "inject/emit/emitter.hpp"
#include "inject/cuda/pools.hpp"
#include "inject/stacks/stack_tree.hpp"

namespace memtally {

/// All that is needed to turn a call into events. Every part may be used from any thread.
struct Recorder {
  Recorder(Ring& events, Names& strings) : ring(events), names(strings) {}

  /// For hooks, which get no argument of ours. Null until CUDA is being followed.
  static inline std::atomic<Recorder*> current{nullptr};
  /// Whether this thread is within record(). The queries that it makes there are nobody's business.
  static inline thread_local bool is_recording = false;

  /// How often the driver has refused this thread since it last got a block from an allocator.
  static inline thread_local std::uint32_t driver_refusals = 0;

  /// Runs `work` on a thread of the host's, which never notices: a fault stops the recording.
  template <class Work>
  void record(Work work) noexcept {
    if (stopped || is_recording || is_forked_child()) return;
    const HostThreadGuard guard;
    is_recording = true;
    try {
      work();
    } catch (const std::exception& error) {
      stop(error.what());
    }
    is_recording = false;
  }
  void stop(const std::string& reason) noexcept;

  /// Fills in who and when and, for a lack of device memory, what the GPU held, and records the refusal.
  void refused(event::Failure failure, bool out_of_memory);

  Ring& ring;
  Names& names;
  std::atomic<bool> stopped{false};
  const Driver driver;
  const Cupti cupti{driver.version};
  StackTree stacks{ring, names, hook_if_pytorch};
  Devices devices{driver, cupti, ring, names};
  Pools pools{driver, devices, ring};
  Meter meter{driver, devices, pools, ring, names};
  FirstUses uses;
  Overheads overheads{driver, meter, uses, stacks, names};
  Graphs graphs{driver, devices};
  StaticVariables statics{ring, names};
  Activity activity{cupti, ring, names, devices};
};

/// The same for a hook. `work` is given the recorder, and is not run while there is none.
template <class Work>
void record(Work work) noexcept {
  if (Recorder* recorder = Recorder::current) recorder->record([&] { work(*recorder); });
}

}  // namespace memtally
