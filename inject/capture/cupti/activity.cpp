#include "inject/capture/cupti/activity.hpp"

#include <cstdlib>
#include <vector>

#include "inject/cuda/shape.hpp"
#include "inject/host/log.hpp"
#include "inject/host/threads.hpp"
#include "schema/base/process.hpp"

namespace memtally {
namespace {

constexpr std::size_t buffer_bytes = std::size_t{256} << 10U;

Activity* activity_instance = nullptr;

}  // namespace

/// Without migrations every other figure is still whole, so their loss is only a warning.
void Activity::note_missing(const std::string& how) {
  if (wanted_.kernel_times) emitter_.add_gap("kernel times " + how);
  if (wanted_.migrations) emitter_.add_notice("migrations " + how);
}

void Activity::start_counters() {
  if (!counters_are_due_.exchange(false)) return;
  std::vector<CUpti_ActivityUnifiedMemoryCounterConfig> counters;
  counters.reserve(migration_counters.size());
  for (const auto& [counter, kind] : migration_counters)
    counters.push_back({CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES, counter, 0, 1});
  CUptiResult result =
      is_recording_ && cupti_.configure_counters != nullptr
          ? cupti_.configure_counters(counters.data(), static_cast<std::uint32_t>(counters.size()))
          : CUPTI_ERROR_NOT_SUPPORTED;
  if (result == CUPTI_SUCCESS) result = cupti_.enable_activity(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
  if (result == CUPTI_SUCCESS) {
    emitter_.push(event::HasFeature{Feature::migrations});
  } else {
    emitter_.add_notice(
        "migrations are not recorded, since CUPTI does not permit the counters of managed memory here: " +
        cupti_.explain(result));
  }
}

void Activity::start(Wanted wanted) {
  const auto give_up = [&](const std::string& reason) { note_missing("are not recorded: " + reason); };
  if (!wanted.kernel_times && !wanted.migrations) return;
  wanted_ = wanted;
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
    if (outcome == Outcome::registered && wanted.kernel_times)
      result = cupti_.enable_activity(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    is_recording_ = result == CUPTI_SUCCESS;
    counters_are_due_ = is_recording_ && wanted.migrations;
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
  if (wanted_.kernel_times) cupti_.disable_activity(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  if (wanted_.migrations) cupti_.disable_activity(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
  cupti_.flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  return true;
}

void Activity::yield() {
  if (stop()) note_lost_buffers();
}

void Activity::note_lost_buffers() { note_missing("stop where the program started its own profiler"); }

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
    if (record->kind != CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER) continue;
    if (std::optional<event::Migration> migration = read_migration_record(*record)) {
      migration->time += offset;
      emitter_.push(*migration);
    }
  }
  std::size_t dropped = 0;
  if (cupti_.dropped_records(nullptr, 0, &dropped) == CUPTI_SUCCESS && dropped != 0) {
    if (wanted_.kernel_times) emitter_.add_gap("CUPTI dropped some kernel times");
    if (wanted_.migrations) emitter_.add_notice("CUPTI dropped some migrations");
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
