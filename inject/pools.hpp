#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include "inject/devices.hpp"

namespace memtally {

/// What kind of memory something is, and on which GPU if on any.
struct Residence {
  MemoryKind kind = MemoryKind::device;
  DeviceId device = no_device;
};

Residence residence_of(Devices& devices, CUmemAllocationType type, const CUmemLocation& location);
/// Asks the driver about a pointer that is valid.
Residence residence_of(const Driver& driver, Devices& devices, CUdeviceptr pointer);

/// The stream-ordered pools: where each keeps its memory, and the most that it has reserved.
class Pools {
 public:
  struct Pool {
    std::uint32_t id = 0;
    Residence residence;
    std::atomic<std::uint64_t> most_reserved{0};
  };

  Pools(const Driver& driver, Devices& devices, Ring& ring)
      : driver_(driver), devices_(devices), ring_(ring) {}

  /// The handle may have been that of a pool since destroyed.
  void created(CUmemoryPool handle, const CUmemPoolProps& properties);
  [[nodiscard]] const Pool* find(CUmemoryPool handle) const { return lookup(handle); }
  /// The pool that has just granted `pointer`. A default pool is met here for the first time.
  const Pool& granted(CUmemoryPool handle, CUdeviceptr pointer);

 private:
  [[nodiscard]] Pool* lookup(CUmemoryPool handle) const;
  Pool& add(CUmemoryPool handle, Residence residence, bool replace);

  const Driver& driver_;
  Devices& devices_;
  Ring& ring_;
  LookupTable by_handle_;
  std::mutex mutex_;
  std::deque<Pool> pools_;
};

}  // namespace memtally
