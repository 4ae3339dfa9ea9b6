// The part of NVML's interface that memtally uses. It is declared here because nvml.h comes in a separate
// package that few machines have.
#pragma once

namespace memtally::nvml {

using Result = int;
inline constexpr Result success = 0;
inline constexpr Result insufficient_size = 7;

using Device = void*;

struct Memory {
  unsigned long long total;
  unsigned long long free;
  unsigned long long used;
};

struct Process {
  static constexpr unsigned long long not_available = ~0ULL;
  unsigned pid;
  unsigned long long bytes;
  unsigned gpu_instance;
  unsigned compute_instance;
};

static_assert(sizeof(Memory) == 24 && sizeof(Process) == 24);

}  // namespace memtally::nvml
