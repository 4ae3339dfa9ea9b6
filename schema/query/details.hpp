// What a recording may tell about blocks beyond their sizes and lives.
#pragma once

#include <string>

#include "schema/base/terms.hpp"

namespace memtally {

/// When the GPU was first and last given a block's address.
struct BlockUseRecord {
  Order first = 0;
  Order last = 0;
  std::uint8_t how = 0;  ///< These are the bits in `reached`.
};

struct MigrationRecord {
  Time time = 0;
  std::uint64_t address = 0;
  std::uint64_t amount = 0;
  MigrationKind kind{};
};

/// This stands for all invalid frees from one stack, and describes the first.
struct InvalidFreeRecord {
  StackId stack = 0;
  Order order = 0;
  Time time = 0;
  std::uint64_t address = 0;
  std::string api{};
  std::uint64_t count = 0;
};

/// The last of the driver's blocks that had held an address by some event.
struct FormerBlockRecord {
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  StackId stack = 0;
  StackId free_stack = 0;
  TextId api = 0;
  Order end_order = 0;
};

}  // namespace memtally
