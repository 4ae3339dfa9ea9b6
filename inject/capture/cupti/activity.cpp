#include "inject/capture/cupti/activity.hpp"

#include <cstdlib>

#include "inject/cuda/shape.hpp"
#include "inject/host/log.hpp"
#include "inject/host/threads.hpp"
#include "schema/base/process.hpp"

namespace memtally {
namespace {

constexpr std::size_t buffer_bytes = std::size_t{256} << 10U;

Activity* activity_instance = nullptr;

}  // namespace

void Activity::start() {
  const auto give_up = [&](const std::string& reason) {
    emitter_.add_gap("kernel times are not recorded: " + reason);
  };
  activity_instance = this;
  if (!knows_records_of(cupti_.version)) {
    give_up("this memtally does not know the records of CUPTI " + std::to_string(cupti_.version));
    return;
  }
  using Outcome = BufferRegistration::Outcome;
  CUptiResult result = CUPTI_SUCCESS;
  const Outcome outcome = registration_.make(cupti_, provide_buffer, take_buffer, result);
  if (outcome == Outcome::taken_by_program) {
    note_lost_buffers();
  } else if (outcome == Outcome::unverified) {
    give_up("memtally cannot tell whether a profiler in the program uses CUPTI's buffers");
  } else {
    if (outcome == Outcome::registered)
      result = cupti_.enable_activity(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    is_recording_ = result == CUPTI_SUCCESS;
    if (!is_recording_) give_up(cupti_.explain(result));
  }
}

void Activity::flush(bool at_exit) {
  if (!is_recording_) return;
  if (!registration_.was_replaced()) {
    cupti_.flush(at_exit ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
  } else if (is_recording_.exchange(false)) {
    // Kernel records stay enabled, since the profiler that took the buffers may have enabled them too.
    note_lost_buffers();
  }
}

bool Activity::stop() {
  if (!is_recording_.exchange(false)) return false;
  cupti_.disable_activity(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  cupti_.flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  return true;
}

void Activity::yield() {
  if (stop()) note_lost_buffers();
}

void Activity::note_lost_buffers() {
  emitter_.add_gap("kernel times stop where the program started its own profiler");
}

void Activity::provide_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* most_records) {
  const ProgramThreadGuard guard;
  *buffer = static_cast<std::uint8_t*>(std::malloc(buffer_bytes));
  *size = *buffer != nullptr ? buffer_bytes : 0;
  *most_records = 0;
}

void Activity::take_buffer(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer,
                           std::size_t /*size*/, std::size_t used) {
  const ProgramThreadGuard guard;
  try {
    if (!is_forked_child()) activity_instance->read({buffer, used});
  } catch (const std::exception& error) {
    activity_instance->emitter_.count_lost_event();
    log::warn(std::string("cannot read CUPTI's records: ") + error.what());
  }
  std::free(buffer);
}

void Activity::read(std::span<std::uint8_t> records) {
  // CUPTI's clock follows the system's, which may be stepped. Ours is not, so the offset is taken for each
  // buffer.
  std::uint64_t their_time = 0;
  const Time offset = cupti_.timestamp(&their_time) == CUPTI_SUCCESS ? now() - their_time : 0;

  CUpti_Activity* record = nullptr;
  while (!records.empty() && cupti_.next_record(records.data(), records.size(), &record) == CUPTI_SUCCESS) {
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) take(read_kernel_record(*record), offset);
  }
  std::size_t dropped = 0;
  if (cupti_.dropped_records(nullptr, 0, &dropped) == CUPTI_SUCCESS && dropped != 0) {
    emitter_.add_gap("CUPTI dropped some kernel times");
  }
}

void Activity::take(const KernelRecord& kernel, Time offset) {
  // A kernel that was still running at the exit has no times.
  if (kernel.start == 0 || kernel.end == 0) return;
  emitter_.push(event::KernelTime{.start = kernel.start + offset,
                                  .end = kernel.end + offset,
                                  .shape = shape_of(kernel.grid[0], kernel.grid[1], kernel.grid[2],
                                                    kernel.block[0], kernel.block[1], kernel.block[2]),
                                  .name = emitter_.intern(kernel.name),
                                  .stream = kernel.stream,
                                  .context = kernel.context,
                                  .correlation = kernel.correlation,
                                  .device = devices_.by_ordinal(kernel.device)});
}

}  // namespace memtally
