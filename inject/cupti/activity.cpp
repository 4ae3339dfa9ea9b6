#include "inject/cupti/activity.hpp"

#include <cstdlib>

#include "inject/host/threads.hpp"
#include "inject/log.hpp"
#include "inject/shape.hpp"
#include "schema/process.hpp"

namespace memtally {
namespace {

// Later versions of these records only add fields at the end, so the oldest layout of CUDA 12 reads them all.
using MemoryRecord = CUpti_ActivityMemory3;
using KernelRecord = CUpti_ActivityKernel9;

constexpr std::size_t buffer_bytes = std::size_t{256} << 10U;

Activity* instance = nullptr;

}  // namespace

Activity::Activity(Recorder& recorder, bool kernel_times) : recorder_(recorder), kernel_times_(kernel_times) {
  instance = this;
  const Cupti& cupti = recorder.cupti;
  const CUptiResult registered = cupti.register_buffers(provide_buffer, take_buffer);
  active_ = registered == CUPTI_SUCCESS;
  const auto enable = [&](CUpti_ActivityKind kind) {
    return active_ ? cupti.enable_activity(kind) : registered;
  };

  if (const CUptiResult result = enable(CUPTI_ACTIVITY_KIND_MEMORY2); result != CUPTI_SUCCESS) {
    recorder.names.note("static variables are not recorded: " + cupti.explain(result));
  }
  if (!kernel_times) return;
  if (const CUptiResult result = enable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL); result != CUPTI_SUCCESS) {
    recorder.names.note_gap("kernel times are not recorded: " + cupti.explain(result));
  }
}

void Activity::flush(bool at_exit) {
  if (active_) recorder_.cupti.flush(at_exit ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
}

void Activity::module_loaded(const Place& place) {
  if (place.device != no_device) module_contexts_.at(place.device) = place.context;
}

void Activity::yield() {
  if (!active_.exchange(false)) return;
  const Cupti& cupti = recorder_.cupti;
  cupti.disable_activity(CUPTI_ACTIVITY_KIND_MEMORY2);
  if (kernel_times_) cupti.disable_activity(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  cupti.flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  recorder_.names.note("static variables loaded after the program started its own profiler are not recorded");
  if (kernel_times_) recorder_.names.note_gap("kernel times stop where the program started its own profiler");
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
    if (!is_forked_child()) instance->read({buffer, used});
  } catch (const std::exception& error) {
    instance->recorder_.ring.count_lost(1);
    log::warn(std::string("cannot read CUPTI's records: ") + error.what());
  }
  std::free(buffer);
}

void Activity::read(std::span<std::uint8_t> records) {
  const Cupti& cupti = recorder_.cupti;
  // CUPTI's clock may step, and ours does not.
  std::uint64_t their_time = 0;
  const Time offset = cupti.timestamp(&their_time) == CUPTI_SUCCESS ? now() - their_time : 0;

  CUpti_Activity* record = nullptr;
  while (!records.empty() && cupti.next_record(records.data(), records.size(), &record) == CUPTI_SUCCESS) {
    if (record->kind == CUPTI_ACTIVITY_KIND_MEMORY2) read_memory(*record, offset);
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) read_kernel(*record, offset);
  }
  std::size_t dropped = 0;
  if (kernel_times_ && cupti.dropped_records(nullptr, 0, &dropped) == CUPTI_SUCCESS && dropped != 0) {
    recorder_.names.note_gap("CUPTI dropped some kernel times");
  }
}

void Activity::read_memory(const CUpti_Activity& record, Time offset) {
  const auto& memory = reinterpret_cast<const MemoryRecord&>(record);
  const auto kind = static_cast<MemoryKind>(memory.memoryKind);
  if (kind != MemoryKind::device_static && kind != MemoryKind::managed_static) return;

  const Time time = memory.timestamp + offset;
  if (memory.memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE) {
    recorder_.ring.push(
        event::FreeBegun{.time = time, .key = memory.address, .space = Space::variable, .immediate = 1});
    return;
  }
  const DeviceId device = recorder_.devices.by_ordinal(memory.deviceId);
  recorder_.ring.push(
      event::Allocation{.time = time,
                        .key = memory.address,
                        .bytes = memory.bytes,
                        .name = recorder_.names.id(memory.name),
                        .context = device != no_device ? module_contexts_.at(device).load() : 0,
                        .device = device,
                        .kind = kind,
                        .space = Space::variable,
                        .flags = event::Allocation::ends_with_context});
}

void Activity::read_kernel(const CUpti_Activity& record, Time offset) {
  const auto& kernel = reinterpret_cast<const KernelRecord&>(record);
  // One that was still running at the exit has no times.
  if (kernel.start == 0 || kernel.end == 0) return;
  recorder_.ring.push(event::KernelTime{.start = kernel.start + offset,
                                        .end = kernel.end + offset,
                                        .shape = shape_of(kernel.gridX, kernel.gridY, kernel.gridZ,
                                                          kernel.blockX, kernel.blockY, kernel.blockZ),
                                        .name = recorder_.names.id(kernel.name),
                                        .stream = kernel.streamId,
                                        .context = kernel.contextId,
                                        .correlation = kernel.correlationId,
                                        .device = recorder_.devices.by_ordinal(kernel.deviceId)});
}

}  // namespace memtally
