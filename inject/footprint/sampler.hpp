#pragma once

#include <array>
#include <atomic>
#include <span>

#include "inject/cuda/pools.hpp"
#include "inject/footprint/memory_probe.hpp"

namespace memtally {

/// Takes samples of the footprint and sends them through the ring.
///
/// While another thread is in a call that allocates or frees, the driver is ahead of the events, and a sample
/// would count that memory twice. Such calls are counted rather than waited for, and a sample that overlaps
/// one is sent as disturbed.
class FootprintSampler {
 public:
  /// When a sample is taken, relative to the driver call that it is for.
  enum class Timing : std::uint8_t {
    around_call,
    within_call,    ///< The driver holds its own locks, so the pools' reserves cannot be read.
    first_context,  ///< As within_call. In addition, no other call can be moving memory on that GPU.
  };

  FootprintSampler(const Driver& driver, Devices& devices, Pools& pools, Emitter& emitter)
      : driver_(driver), devices_(devices), pools_(pools), emitter_(emitter) {}

  // These enclose a call that may move memory, with its events. Calling either twice in a row is harmless.
  void call_began();
  void call_ended();

  /// `device` must not be no_device. Probes are never destroyed.
  MemoryProbe& probe(DeviceId device);
  /// Takes one sample, and sends it once for each charge, or once with none. Returns false if it was
  /// disturbed or could not be taken.
  bool sample(DeviceId device, std::span<const event::OverheadCharge> charges = {},
              Timing timing = Timing::around_call);
  /// Samples each GPU that has a context. Only one thread may call this at a time.
  void sample_periodically();

  /// NVML must not be used once the process has begun to exit.
  void stop() { stopped_ = true; }
  [[nodiscard]] bool is_stopped() const { return stopped_ || emitter_.is_stopped(); }

 private:
  /// The upper half counts the calls that have begun, and the lower half those that are still open. Each
  /// counter has a cache line of its own, and threads are spread over them so that they do not contend.
  struct alignas(64) CallCounter {
    std::atomic<std::uint64_t> calls{0};
  };
  static constexpr std::size_t counter_count = 32;

  /// If neither of these has changed since the last periodic sample, another would add nothing.
  struct LastSample {
    std::uint64_t bytes = 0;
    std::uint64_t events = 0;

    bool operator==(const LastSample&) const = default;
  };

  CallCounter& own_counter();
  [[nodiscard]] std::uint64_t sum_of_counters() const;
  event::FootprintSample measure(DeviceId device, int attempts, Timing timing);

  const Driver& driver_;
  Devices& devices_;
  Pools& pools_;
  Emitter& emitter_;
  Nvml nvml_;
  std::array<CallCounter, counter_count> counters_{};
  std::array<std::atomic<MemoryProbe*>, RingCounters::max_devices> probes_{};
  std::array<LastSample, RingCounters::max_devices> last_samples_{};
  std::uint64_t periodic_samples_sent_ = 0;
  std::atomic<bool> stopped_{false};
};

}  // namespace memtally
