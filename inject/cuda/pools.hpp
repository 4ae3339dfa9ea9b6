#pragma once

#include <atomic>
#include <deque>
#include <shared_mutex>
#include <vector>

#include "inject/cuda/devices.hpp"

namespace memtally {

/// The kind of some memory, and the GPU that it is on, if any.
struct MemoryLocation {
  MemoryKind kind = MemoryKind::device;
  DeviceId device = no_device;
};

MemoryLocation location_of(Devices& devices, const CUmemAllocationType& type, const CUmemLocation& location);
/// Asks the driver about a pointer that is valid.
MemoryLocation location_of(const Driver& driver, Devices& devices, CUdeviceptr pointer);

/// Knows where each stream-ordered pool keeps its memory, and records how much it has reserved.
///
/// A pool's reserve grows only in calls that are decoded, but it may shrink in any synchronisation. So it is
/// read again before anything else is added to the footprint.
class Pools {
 public:
  struct Pool {
    CUmemoryPool handle = nullptr;  ///< Null for the pool of a GPU's graphs.
    std::uint32_t id = event::Pool::of_graphs;
    MemoryLocation location;
    std::atomic<std::uint64_t> reserved{0};
    mutable std::atomic<bool> has_granted{false};
  };

  Pools(const Driver& driver, Devices& devices, Emitter& emitter)
      : driver_(driver), devices_(devices), emitter_(emitter) {}

  /// The handle may earlier have belonged to a pool that was destroyed.
  void created(CUmemoryPool handle, const CUmemPoolProps& properties);
  /// This is for the entry of the call, because a pool must not be queried once it is gone. If the call
  /// fails, the pool's next allocation adds it again.
  void destroying(CUmemoryPool handle);
  [[nodiscard]] const Pool* find(CUmemoryPool handle) const { return lookup(handle); }
  /// Returns a GPU's current pool, given a `pointer` that it has just granted. The answer is cached until
  /// forget_current(), because the driver is slow to give it.
  CUmemoryPool current(DeviceId device, CUdeviceptr pointer) const;
  void forget_current() { ++current_generation_; }
  /// Records the reserve of the pool that has just granted `pointer`. A default pool is first seen here.
  const Pool& granted(CUmemoryPool handle, CUdeviceptr pointer);
  /// Starts to follow the reserve of the pool that this GPU's graphs share.
  void follow_graphs(DeviceId device);

  /// Records the reserves on a GPU that have changed, and returns whether any had.
  bool refresh(DeviceId device);

 private:
  [[nodiscard]] Pool* lookup(CUmemoryPool handle) const;
  Pool& add(CUmemoryPool handle, MemoryLocation location, bool replace);
  bool refresh(Pool& pool);
  bool publish(Pool& pool, std::uint64_t reserved);

  const Driver& driver_;
  Devices& devices_;
  Emitter& emitter_;
  LookupTable by_handle_;
  std::atomic<bool> follows_any_{false};
  std::atomic<std::uint64_t> current_generation_{1};
  std::shared_mutex mutex_;
  /// Threads reach these without a lock, so the place of one that was destroyed is used again, and not freed.
  std::deque<Pool> pools_;
  std::deque<Pool*> retired_;
  std::vector<Pool*> followed_;
  std::uint32_t last_id_ = 0;
};

}  // namespace memtally
