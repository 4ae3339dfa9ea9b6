#pragma once

#include <atomic>
#include <span>

#include "inject/capture/cupti/buffer_registration.hpp"
#include "inject/capture/cupti/records.hpp"
#include "inject/cuda/devices.hpp"

namespace memtally {

/// Takes kernel times and migrations, which no callback shows, from CUPTI's activity records. Unless one of
/// them is asked for, it is never started, and the program's CUPTI records nothing for us. A process has at
/// most one Activity.
class Activity {
 public:
  Activity(const Cupti& cupti, Emitter& emitter, Devices& devices)
      : cupti_(cupti), emitter_(emitter), devices_(devices) {}

  struct Wanted {
    bool kernel_times = false;
    bool migrations = false;
  };

  void start(Wanted wanted);
  /// CUPTI accepts the counters of managed memory only between cuInit and the first context. So they are
  /// started at the first call that is decoded.
  [[nodiscard]] bool awaits_counters() const { return counters_are_due_.load(std::memory_order_relaxed); }
  void start_counters();
  /// Asks CUPTI for the records that are complete or, at the exit, for all of them.
  void flush(bool at_exit = false);
  /// Stops recording for good. Returns false if it was not recording.
  bool stop();
  /// CUPTI has only one set of buffers. This gives them up for good to a profiler inside the program.
  void yield();
  [[nodiscard]] bool is_recording() const { return is_recording_; }

 private:
  static void CUPTIAPI provide_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* most_records);
  static void CUPTIAPI take_buffer(CUcontext, std::uint32_t, std::uint8_t* buffer, std::size_t,
                                   std::size_t used);

  void note_missing(const std::string& how);
  void note_lost_buffers();
  void read(std::span<std::uint8_t> records);
  void take(const KernelRecord& kernel, Time offset);

  const Cupti& cupti_;
  Emitter& emitter_;
  Devices& devices_;
  BufferRegistration registration_;
  Wanted wanted_;
  std::atomic<bool> is_recording_{false};
  std::atomic<bool> counters_are_due_{false};
};

}  // namespace memtally
