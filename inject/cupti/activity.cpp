#include "inject/cupti/activity.hpp"

#include <cstdlib>

#include "inject/host/threads.hpp"
#include "inject/log.hpp"
#include "inject/shape.hpp"
#include "schema/process.hpp"

namespace memtally {
namespace {

constexpr std::size_t buffer_bytes = std::size_t{256} << 10U;

constexpr const char* after_own_profiler = "after the program started its own profiler";

Activity* activity_instance = nullptr;

}  // namespace

void Activity::start(bool kernel_times) {
  activity_instance = this;
  kernel_times_ = kernel_times;
  last_weighed_ = now();
  if (reader_ == nullptr) {
    why_not_ = "under a CUPTI whose records this memtally does not know";
    if (kernel_times)
      names_.note_gap("kernel times are not recorded: this memtally does not know the records of CUPTI " +
                      std::to_string(cupti_.version));
    return;
  }
  const CUptiResult registered = claim_.make(cupti_, provide_buffer, take_buffer);
  if (claim_.is_lost()) return note_lost_kernel_times();
  owns_buffers_ = registered == CUPTI_SUCCESS;
  const auto enable = [&](CUpti_ActivityKind kind) {
    return owns_buffers_ ? cupti_.enable_activity(kind) : registered;
  };

  const CUptiResult memory = enable(CUPTI_ACTIVITY_KIND_MEMORY2);
  records_memory_ = memory == CUPTI_SUCCESS;
  if (!records_memory_) log::detail("CUPTI refuses to record memory activity: " + cupti_.explain(memory));
  if (!kernel_times) return;
  if (const CUptiResult result = enable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL); result != CUPTI_SUCCESS) {
    names_.note_gap("kernel times are not recorded: " + cupti_.explain(result));
  }
}

void Activity::flush(bool at_exit) {
  if (!owns_buffers_) return;
  // The kinds stay enabled, since whoever took the buffers unseen may have enabled the same.
  if (claim_.is_lost()) return note_lost_kernel_times();
  cupti_.flush(at_exit ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
}

void Activity::module_loaded(std::uint32_t id, CUcontext context) {
  std::uint64_t stamp = 0;
  if (const bool is_lost = claim_.is_lost(); is_lost || !records_memory_) {
    const std::string when = is_lost ? after_own_profiler : why_not_.load();
    return names_.note("static variables of modules that were loaded " + when + " are not recorded");
  }
  if (cupti_.timestamp(&stamp) == CUPTI_SUCCESS)
    statics_.module_loaded(id, devices_.of_context(context), stamp);
}

void Activity::module_unloading(std::uint32_t id, CUcontext context) {
  // So that all that was loaded before this is booked before it.
  if (records_memory_) flush();
  statics_.module_unloading(id, devices_.of_context(context));
}

void Activity::before_free_in_stream(CUdeviceptr pointer) {
  // The memory of pools and graphs has no context.
  if (records_memory_ && driver_.attribute_of<CUcontext>(pointer, CU_POINTER_ATTRIBUTE_CONTEXT) != nullptr) {
    stop_recording_memory("after a cudaFreeAsync of plain memory, which CUPTI cannot follow,");
  }
}

void Activity::weigh(std::uint64_t calls) {
  constexpr std::uint64_t fewest_calls = 40'000;
  constexpr Time longest_gap = 200'000;
  if (!records_memory_ || claim_.is_lost() || calls < calls_when_weighed_ + fewest_calls) return;
  const Time time = now();
  if (time - last_weighed_ < (calls - calls_when_weighed_) * longest_gap)
    stop_recording_memory("after allocations had become frequent");
  calls_when_weighed_ = calls;
  last_weighed_ = time;
}

// Every thread that gets here disables it, so that none goes on before that is done.
void Activity::stop_recording_memory(const char* when) {
  why_not_ = when;
  cupti_.disable_activity(CUPTI_ACTIVITY_KIND_MEMORY2);
  records_memory_ = false;
}

bool Activity::stop(const char* when) {
  if (!owns_buffers_.exchange(false)) return false;
  stop_recording_memory(when);
  if (kernel_times_) cupti_.disable_activity(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  cupti_.flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  return true;
}

void Activity::yield() {
  if (stop(after_own_profiler)) note_lost_kernel_times();
}

void Activity::note_lost_kernel_times() {
  if (kernel_times_.exchange(false))
    names_.note_gap("kernel times stop where the program started its own profiler");
}

void Activity::provide_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* most_records) {
  const HostThreadGuard guard;
  *buffer = static_cast<std::uint8_t*>(std::malloc(buffer_bytes));
  *size = *buffer != nullptr ? buffer_bytes : 0;
  *most_records = 0;
}

void Activity::take_buffer(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer,
                           std::size_t /*size*/, std::size_t used) {
  const HostThreadGuard guard;
  try {
    if (!is_forked_child()) activity_instance->read({buffer, used});
  } catch (const std::exception& error) {
    activity_instance->ring_.count_lost(1);
    log::warn(std::string("cannot read CUPTI's records: ") + error.what());
  }
  std::free(buffer);
}

void Activity::read(std::span<std::uint8_t> records) {
  // CUPTI's clock may step, and ours does not.
  std::uint64_t their_time = 0;
  const Time offset = cupti_.timestamp(&their_time) == CUPTI_SUCCESS ? now() - their_time : 0;

  CUpti_Activity* record = nullptr;
  while (!records.empty() && cupti_.next_record(records.data(), records.size(), &record) == CUPTI_SUCCESS) {
    if (record->kind == CUPTI_ACTIVITY_KIND_MEMORY2) take(reader_->memory(*record), offset);
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) take(reader_->kernel(*record), offset);
  }
  std::size_t dropped = 0;
  if (kernel_times_ && cupti_.dropped_records(nullptr, 0, &dropped) == CUPTI_SUCCESS && dropped != 0) {
    names_.note_gap("CUPTI dropped some kernel times");
  }
}

void Activity::take(const MemoryRecord& memory, Time offset) {
  const auto kind = static_cast<MemoryKind>(memory.kind);
  if (!memory.is_allocation || (kind != MemoryKind::device_static && kind != MemoryKind::managed_static))
    return;
  statics_.found(event::Allocation{.time = memory.timestamp + offset,
                                   .key = memory.address,
                                   .bytes = memory.bytes,
                                   .detail = names_.id(memory.name),
                                   .device = devices_.by_ordinal(memory.device),
                                   .kind = kind,
                                   .space = Space::variable},
                 memory.timestamp);
}

void Activity::take(const KernelRecord& kernel, Time offset) {
  // One that was still running at the exit has no times.
  if (kernel.start == 0 || kernel.end == 0) return;
  ring_.push(event::KernelTime{.start = kernel.start + offset,
                               .end = kernel.end + offset,
                               .shape = shape_of(kernel.grid[0], kernel.grid[1], kernel.grid[2],
                                                 kernel.block[0], kernel.block[1], kernel.block[2]),
                               .name = names_.id(kernel.name),
                               .stream = kernel.stream,
                               .context = kernel.context,
                               .correlation = kernel.correlation,
                               .device = devices_.by_ordinal(kernel.device)});
}

}  // namespace memtally
