#pragma once

#include <atomic>
#include <span>

#include "inject/capture/cupti/buffer_registration.hpp"
#include "inject/capture/cupti/records.hpp"
#include "inject/cuda/devices.hpp"

namespace memtally {

/// Takes kernel times, which no callback shows, from CUPTI's activity records. Unless they are asked for, it
/// is never started, and the program's CUPTI records nothing for us. There is at most one.
class Activity {
 public:
  Activity(const Cupti& cupti, Ring& ring, Names& names, Devices& devices)
      : cupti_(cupti), ring_(ring), names_(names), devices_(devices) {}

  void start();
  /// Asks for the records that are complete or, at the exit, for all.
  void flush(bool at_exit = false);
  /// Ends the records for good. False if there were none to end.
  bool stop();
  /// CUPTI has one set of buffers. Gives them up for good to a profiler inside the program.
  void yield();
  [[nodiscard]] bool is_recording() const { return is_recording_; }

 private:
  static void CUPTIAPI provide_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* most_records);
  static void CUPTIAPI take_buffer(CUcontext, std::uint32_t, std::uint8_t* buffer, std::size_t,
                                   std::size_t used);

  void note_lost_buffers();
  void read(std::span<std::uint8_t> records);
  void take(const KernelRecord& kernel, Time offset);

  const Cupti& cupti_;
  Ring& ring_;
  Names& names_;
  Devices& devices_;
  BufferClaim claim_;
  std::atomic<bool> is_recording_{false};
};

}  // namespace memtally
