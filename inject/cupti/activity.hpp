#pragma once

#include <array>
#include <atomic>
#include <span>

#include "inject/recorder.hpp"

namespace memtally {

/// Takes from CUPTI's activity records what no callback shows: static variables, and kernel times on request.
/// Records come late and die with the process, so no exact figure rests on them. There is at most one.
class Activity {
 public:
  Activity(Recorder& recorder, bool kernel_times);

  /// Asks for the records that are complete or, at the exit, for all.
  void flush(bool at_exit = false);
  /// A record of a static variable names no context, so it is given that of the latest module on its GPU.
  void module_loaded(const Place& place);
  /// CUPTI has one set of buffers. Gives them up for good to a profiler inside the program.
  void yield();

 private:
  static void CUPTIAPI provide_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* most_records);
  static void CUPTIAPI take_buffer(CUcontext, std::uint32_t, std::uint8_t* buffer, std::size_t,
                                   std::size_t used);

  void read(std::span<std::uint8_t> records);
  void read_memory(const CUpti_Activity& record, Time offset);
  void read_kernel(const CUpti_Activity& record, Time offset);

  Recorder& recorder_;
  bool kernel_times_;
  std::atomic<bool> active_{false};
  std::array<std::atomic<std::uint32_t>, RingCounters::max_devices> module_contexts_{};
};

}  // namespace memtally
