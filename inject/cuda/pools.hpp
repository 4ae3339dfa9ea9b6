#pragma once

#include <atomic>
#include <deque>
#include <shared_mutex>
#include <vector>

#include "inject/cuda/devices.hpp"

namespace memtally {

/// What kind of memory something is, and on which GPU if on any.
struct Residence {
  MemoryKind kind = MemoryKind::device;
  DeviceId device = no_device;
};

Residence residence_of(Devices& devices, const CUmemAllocationType& type, const CUmemLocation& location);
/// Asks the driver about a pointer that is valid.
Residence residence_of(const Driver& driver, Devices& devices, CUdeviceptr pointer);

/// The stream-ordered pools: where each keeps its memory, and what it has reserved.
///
/// A reserve grows only in a call that we see. It shrinks in any synchronisation, so it is asked for again
/// before anything else adds to the footprint.
class Pools {
 public:
  struct Pool {
    CUmemoryPool handle = nullptr;  ///< Null for the pool of a GPU's graphs.
    std::uint32_t id = event::Pool::of_graphs;
    Residence residence;
    std::atomic<std::uint64_t> reserved{0};
  };

  Pools(const Driver& driver, Devices& devices, Ring& ring)
      : driver_(driver), devices_(devices), ring_(ring) {}

  /// The handle may have been that of a pool since destroyed.
  void created(CUmemoryPool handle, const CUmemPoolProps& properties);
  /// Before the call, since a pool that has gone must not be asked. If the call fails, its next block brings
  /// it back.
  void destroying(CUmemoryPool handle);
  [[nodiscard]] const Pool* find(CUmemoryPool handle) const { return lookup(handle); }
  /// The pool that a GPU's allocations come from unless they name one, such as `pointer`. The driver is slow
  /// to tell.
  CUmemoryPool current(DeviceId device, CUdeviceptr pointer) const;
  void forget_current() { ++choices_; }
  /// The pool that has just granted `pointer`. A default pool is met here for the first time.
  const Pool& granted(CUmemoryPool handle, CUdeviceptr pointer);
  /// From now on the reserve of this GPU's graphs is followed too.
  void follow_graphs(DeviceId device);

  /// Records the reserves on a GPU that have changed, and says whether any had.
  bool refresh(DeviceId device);

 private:
  [[nodiscard]] Pool* lookup(CUmemoryPool handle) const;
  Pool& add(CUmemoryPool handle, Residence residence, bool replace);
  bool refresh(Pool& pool);
  bool publish(Pool& pool, std::uint64_t reserved);

  const Driver& driver_;
  Devices& devices_;
  Ring& ring_;
  LookupTable by_handle_;
  std::atomic<bool> any_{false};
  std::atomic<std::uint64_t> choices_{1};
  std::shared_mutex mutex_;
  /// Threads reach these without a lock, so the place of one that was destroyed is used again, and not freed.
  std::deque<Pool> pools_;
  std::deque<Pool*> retired_;
  std::vector<Pool*> followed_;
  std::uint32_t last_id_ = 0;
};

}  // namespace memtally
