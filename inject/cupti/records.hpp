// CUPTI's activity records. Their layouts change between releases that share one library name, so the
// reader is chosen by the version of the CUPTI that is loaded.
#pragma once

#include <cupti_activity.h>

#include <array>
#include <cstdint>

namespace memtally {

struct MemoryRecord {
  bool is_allocation = false;
  std::uint32_t kind = 0;
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  std::uint64_t timestamp = 0;
  std::uint32_t device = 0;
  const char* name = nullptr;

  bool operator==(const MemoryRecord&) const = default;
};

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

/// Reads the records of the CUPTI versions from `first` to `last`.
struct RecordReader {
  std::uint32_t first;
  std::uint32_t last;
  MemoryRecord (*memory)(const CUpti_Activity&);
  KernelRecord (*kernel)(const CUpti_Activity&);
};

/// Null for a version whose records are unknown. They must then be left unread: each holds a pointer.
const RecordReader* record_reader_for(std::uint32_t cupti_version);

}  // namespace memtally
