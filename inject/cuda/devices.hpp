#pragma once

#include <array>
#include <atomic>
#include <mutex>

#include "inject/capture/cupti/cupti.hpp"
#include "inject/cuda/driver.hpp"
#include "inject/host/lookup_table.hpp"
#include "inject/emit/emitter.hpp"

namespace memtally {

/// Where a call takes effect, by CUPTI's ids. What is unknown is 0, or no_device.
struct Place {
  std::uint32_t context = 0;
  std::uint32_t stream = 0;
  DeviceId device = no_device;
};

/// Knows which GPU a context or stream is on, and describes each GPU to the recording before its first use.
class Devices {
 public:
  Devices(const Driver& driver, const Cupti& cupti, Ring& ring, Names& names)
      : driver_(driver), cupti_(cupti), ring_(ring), names_(names) {}

  /// no_device for an ordinal that is none.
  DeviceId by_ordinal(std::int64_t ordinal);
  /// As nvidia-smi writes it; empty when unknown.
  [[nodiscard]] std::string uuid_of(int ordinal) const;
  Place of_context(CUcontext context);
  /// A stream may belong to another context than the current one. It must be valid.
  Place of_stream(CUcontext current, CUstream stream);
  /// The driver may give a new context the same handle.
  void forget_context(CUcontext context);
  /// And a new stream.
  void forget_streams() { ++epoch_; }

 private:
  bool describe(int ordinal);
  Place ask_about_stream(CUcontext current, CUstream stream);

  const Driver& driver_;
  const Cupti& cupti_;
  Ring& ring_;
  Names& names_;
  std::array<std::atomic<bool>, RingCounters::max_devices> described_{};
  LookupTable contexts_;
  std::atomic<std::uint64_t> epoch_{1};
  std::mutex mutex_;
};

}  // namespace memtally
