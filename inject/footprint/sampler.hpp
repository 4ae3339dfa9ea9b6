#pragma once

#include <array>
#include <atomic>
#include <span>

#include "inject/footprint/memory_probe.hpp"
#include "inject/cuda/pools.hpp"

namespace memtally {

/// Takes readings of the footprint and sends them through the ring.
///
/// While another thread is in a call that moves memory, the driver is ahead of the events, and a reading
/// would count that memory twice. So such calls are counted, and nobody waits for them: a reading that
/// overlaps one is sent as disturbed.
class Meter {
 public:
  Meter(const Driver& driver, Devices& devices, Pools& pools, Ring& ring, Names& names)
      : driver_(driver), devices_(devices), pools_(pools), ring_(ring), names_(names) {}

  /// Around a call that may move memory, with its events sent in between. Each may be called twice.
  void call_began();
  void call_ended();

  /// The device must be one. Gauges are never destroyed.
  Gauge& gauge(DeviceId device);
  enum class Moment : std::uint8_t {
    around_call,
    within_call,    ///< The driver holds locks of its own, so pools are not asked.
    first_context,  ///< The same, and no other call can be moving memory on that GPU.
  };
  /// Sends one reading for each claim, or an unclaimed one. False when it was disturbed, or there was none.
  bool read(DeviceId device, std::span<const event::Claim> claims = {}, Moment moment = Moment::around_call);
  /// Reads each GPU that has a context. For one thread at a time.
  void sample();
  /// NVML may not be used once the exit is under way.
  void stop() { stopped_ = true; }
  [[nodiscard]] bool is_stopped() const { return stopped_; }

 private:
  /// Counts the calls that began in its upper half, and those that are open in its lower.
  struct alignas(64) Counter {
    std::atomic<std::uint64_t> calls{0};
  };
  struct Sample {
    std::uint64_t bytes = 0;
    std::uint64_t events = 0;

    bool operator==(const Sample&) const = default;
  };

  Counter& own_counter();
  [[nodiscard]] std::uint64_t all_calls() const;
  event::Reading measure(DeviceId device, int attempts, Moment moment);

  const Driver& driver_;
  Devices& devices_;
  Pools& pools_;
  Ring& ring_;
  Names& names_;
  Nvml nvml_;
  std::array<Counter, 32> counters_{};
  std::array<std::atomic<Gauge*>, RingCounters::max_devices> gauges_{};
  std::array<Sample, RingCounters::max_devices> last_samples_{};
  std::uint64_t samples_sent_ = 0;
  std::atomic<bool> stopped_{false};
};

}  // namespace memtally
