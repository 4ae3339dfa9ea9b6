// The allocators inside programs that memtally can follow, such as PyTorch's.
#pragma once

#include <span>
#include <string_view>

#include "schema/base/terms.hpp"

namespace memtally {

/// A row of the table in allocators.cpp.
struct AllocatorTraits {
  Allocator id;           ///< This number is part of the recording format.
  const char* pool_name;  ///< Reports show this for a pool that has no name of its own.
};

std::span<const AllocatorTraits> known_allocators();
/// Throws if no row has that pool name.
const AllocatorTraits& allocator_named(std::string_view pool_name);

}  // namespace memtally
