#include "inject/cupti/records.hpp"

namespace memtally {
namespace {

template <class Layout>
MemoryRecord memory_as(const CUpti_Activity& record) {
  const auto& memory = reinterpret_cast<const Layout&>(record);
  return {.is_allocation = memory.memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION,
          .kind = memory.memoryKind,
          .address = memory.address,
          .bytes = memory.bytes,
          .timestamp = memory.timestamp,
          .device = memory.deviceId,
          .name = memory.name};
}

template <class Layout>
KernelRecord kernel_as(const CUpti_Activity& record) {
  const auto& kernel = reinterpret_cast<const Layout&>(record);
  return {.start = kernel.start,
          .end = kernel.end,
          .grid = {kernel.gridX, kernel.gridY, kernel.gridZ},
          .block = {kernel.blockX, kernel.blockY, kernel.blockZ},
          .device = kernel.deviceId,
          .context = kernel.contextId,
          .stream = kernel.streamId,
          .correlation = kernel.correlationId,
          .name = kernel.name};
}

// Memory4 (from 12.6), Kernel10 (13.0) and Kernel11 (13.1) keep these fields where their forerunners had
// them. To admit a release, add it here and to tests/portability/cuda_versions.sh, which holds this to its
// headers.
constexpr std::array<RecordReader, 2> record_readers{{
    {18, 28, memory_as<CUpti_ActivityMemory3>, kernel_as<CUpti_ActivityKernel9>},  // CUDA 12.0 to 12.9
    {130000, 130299, memory_as<CUpti_ActivityMemory3>, kernel_as<CUpti_ActivityKernel9>},  // 13.0 to 13.2
}};

}  // namespace

const RecordReader* record_reader_for(std::uint32_t cupti_version) {
  for (const RecordReader& reader : record_readers) {
    if (cupti_version >= reader.first && cupti_version <= reader.last) return &reader;
  }
  return nullptr;
}

}  // namespace memtally
