#include "inject/capture/cupti/records.hpp"

#include "inject/capture/cupti/versions.hpp"

namespace memtally {

// To admit a release, add it here and to tests/portability/cuda_versions.sh, which holds this to its headers.
bool knows_records_of(std::uint32_t cupti_version) {
  return (cupti_version >= cupti_12_0 && cupti_version <= cupti_12_9) ||
         (cupti_version >= cupti_13_0 && cupti_version < cupti_13_3);
}

// Kernel10 (13.0) and Kernel11 (13.1) keep these fields where Kernel9 has them.
KernelRecord read_kernel_record(const CUpti_Activity& record) {
  const auto& kernel = reinterpret_cast<const CUpti_ActivityKernel9&>(record);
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

// Counter3 (12.6) only adds to the end of Counter2.
std::optional<event::Migration> read_migration_record(const CUpti_Activity& record) {
  const auto& counted = reinterpret_cast<const CUpti_ActivityUnifiedMemoryCounter2&>(record);
  for (const auto& [counter, kind] : migration_counters) {
    // A fault of the CPU has a record of its own, whose value is the instruction's address.
    if (counter == counted.counterKind)
      return event::Migration{counted.start, counted.address,
                              kind == MigrationKind::cpu_fault ? 1 : counted.value, kind};
  }
  return std::nullopt;
}

}  // namespace memtally
