// CUPTI's activity records. Their layouts change between releases that share one library name, so they are
// read only from the versions whose headers they have been checked against.
#pragma once

#include <cupti_activity.h>

#include <array>
#include <cstdint>
#include <optional>
#include <utility>

#include "schema/events/event.hpp"

namespace memtally {

struct KernelRecord {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::array<std::int32_t, 3> grid{};
  std::array<std::int32_t, 3> block{};
  std::uint32_t device = 0;
  std::uint32_t context = 0;
  std::uint32_t stream = 0;
  std::uint32_t correlation = 0;
  const char* name = nullptr;

  bool operator==(const KernelRecord&) const = default;
};

/// The records of any other version must be left unread, since each holds a pointer.
bool knows_records_of(std::uint32_t cupti_version);
KernelRecord read_kernel_record(const CUpti_Activity& record);

inline constexpr std::array migration_counters{
    std::pair(CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD, MigrationKind::to_gpu),
    std::pair(CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH, MigrationKind::to_host),
    std::pair(CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_CPU_PAGE_FAULT_COUNT, MigrationKind::cpu_fault),
    std::pair(CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT, MigrationKind::gpu_fault),
    std::pair(CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD, MigrationKind::between_gpus)};

/// Returns nothing for any other counter. The time is by CUPTI's clock.
std::optional<event::Migration> read_migration_record(const CUpti_Activity& record);

}  // namespace memtally
