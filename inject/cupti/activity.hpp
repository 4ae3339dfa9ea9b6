#pragma once

#include <atomic>
#include <span>

#include "inject/cupti/buffer_claim.hpp"
#include "inject/cupti/records.hpp"
#include "inject/cupti/static_variables.hpp"
#include "inject/devices.hpp"

namespace memtally {

/// Takes from CUPTI's activity records what no callback shows: static variables, and kernel times on request.
/// Records come late and die with the process, so no exact figure rests on them. There is at most one.
class Activity {
 public:
  Activity(const Driver& driver, const Cupti& cupti, Ring& ring, Names& names, Devices& devices)
      : driver_(driver), cupti_(cupti), ring_(ring), names_(names), devices_(devices) {}

  void start(bool kernel_times);
  /// Asks for the records that are complete or, at the exit, for all.
  void flush(bool at_exit = false);

  void module_loaded(std::uint32_t id, CUcontext context);
  void module_unloading(std::uint32_t id, CUcontext context);
  /// While it records memory activity, CUPTI 13.0 crashes the program on a cuMemFreeAsync of memory that came
  /// from no pool, which CUDA allows. So that recording ends before the first such call.
  void before_free_in_stream(CUdeviceptr pointer);
  /// Memory activity triples the cost of a stream-ordered allocation, and is only for static variables. So it
  /// ends for good once calls that move memory are frequent. For one thread, which tells now and then how
  /// many there have been.
  void weigh(std::uint64_t calls);
  /// Ends all records for good. False if they had ended already.
  bool stop(const char* when);
  /// CUPTI has one set of buffers. Gives them up for good to a profiler inside the program.
  void yield();
  /// Whether such a profiler has them. Until the first yield(), it got them unseen.
  [[nodiscard]] bool has_lost_buffers() const { return claim_.is_lost(); }

 private:
  static void CUPTIAPI provide_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* most_records);
  static void CUPTIAPI take_buffer(CUcontext, std::uint32_t, std::uint8_t* buffer, std::size_t,
                                   std::size_t used);

  void note_lost_kernel_times();
  void stop_recording_memory(const char* when);
  void read(std::span<std::uint8_t> records);
  void take(const MemoryRecord& memory, Time offset);
  void take(const KernelRecord& kernel, Time offset);

  const Driver& driver_;
  const Cupti& cupti_;
  Ring& ring_;
  Names& names_;
  Devices& devices_;
  const RecordReader* reader_ = record_reader_for(cupti_.version);
  StaticVariables statics_{ring_};
  BufferClaim claim_;
  std::atomic<bool> kernel_times_{false};
  std::uint64_t calls_when_weighed_ = 0;
  Time last_weighed_ = 0;
  std::atomic<bool> owns_buffers_{false};
  std::atomic<bool> records_memory_{false};
  std::atomic<const char*> why_not_{"while CUPTI refused to record them"};
};

}  // namespace memtally
