// What a report says about unused memory, migrations, invalid frees and pinned requests, as plain data.
#pragma once

#include <optional>

#include "tools/analysis/sites.hpp"

namespace memtally {

struct UnusedMemory {
  /// The last is for a block that would be one of the others, but may have been used in a way that cannot be
  /// followed.
  enum class Kind : std::uint8_t { never_used, taken_early, freed_late, not_seen };
  struct Entry {
    Site site{};
    Kind kind{};
  };

  std::uint64_t at_peak_bytes = 0;  ///< This leaves out Kind::not_seen.
  /// This is the peak if each block had lived only from its first use to its last.
  std::uint64_t tight_peak_bytes = 0;
  std::vector<Entry> sites{};  ///< The largest comes first, and those of Kind::not_seen come last.
  bool was_cut_short = false;  ///< Some blocks are of Kind::not_seen because the run did not come to its end.
};

struct MigrationCounts {
  std::uint64_t to_gpu_bytes = 0;
  std::uint64_t to_host_bytes = 0;
  std::uint64_t between_gpus_bytes = 0;
  std::uint64_t gpu_faults = 0;
  std::uint64_t cpu_faults = 0;

  [[nodiscard]] std::uint64_t moved_bytes() const {
    return to_gpu_bytes + to_host_bytes + between_gpus_bytes;
  }
};

struct Migrations {
  struct Allocation {
    std::uint64_t address = 0;
    std::uint64_t bytes = 0;
    MigrationCounts counts{};
    bool goes_back_and_forth = false;
  };
  struct Entry {
    Site site{};  ///< Its amount is that of the blocks that moved or faulted.
    MigrationCounts counts{};
    std::vector<Allocation> allocations{};
    bool goes_back_and_forth = false;
  };

  MigrationCounts counts{};
  std::vector<Entry> sites{};  ///< Here and in `allocations`, what moved most comes first.
};

struct InvalidFree {
  enum class Kind : std::uint8_t {
    double_free,
    never_handed_out,
    inside_block,
    wrong_call,  ///< The block was live, but this call does not free its sort of memory.
    unknown,     ///< It came past the size limit, or after too many others.
  };

  Kind kind{};
  std::uint64_t address = 0;
  std::uint64_t count = 0;
  std::uint64_t bytes = 0;  ///< This is the size of the block, if there was one.
  Time time = 0;
  std::string api{};
  std::string allocating_call{};  ///< This is empty if there was no block.
  Stack stack{};
  Stack allocation{};
  Stack first_free{};
};

/// The blocks that a cache of pinned memory held at the peak of pinned memory.
struct PinnedCache {
  struct Entry {
    Site site{};
    std::uint64_t asked_bytes = 0;
  };

  std::uint64_t asked_bytes = 0;  ///< Each block counts with the largest request that it served.
  std::uint64_t held_bytes = 0;
  std::vector<Entry> sites{};  ///< The one that loses most to rounding comes first.
};

}  // namespace memtally
