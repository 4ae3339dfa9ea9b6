#include "schema/events/allocators.hpp"

#include <algorithm>
#include <array>

#include "schema/base/error.hpp"

namespace memtally {

std::span<const AllocatorTraits> known_allocators() {
  static constexpr auto rows = std::to_array<AllocatorTraits>({
      {.id = Allocator{0}, .pool_name = "PyTorch"},
      {.id = Allocator{1}, .pool_name = "CuPy"},
      {.id = Allocator{2}, .pool_name = "unnamed pool"},
  });
  return rows;
}

const AllocatorTraits& allocator_named(std::string_view pool_name) {
  const auto rows = known_allocators();
  const auto row = std::ranges::find(rows, pool_name, &AllocatorTraits::pool_name);
  if (row == rows.end()) throw Error("no allocator is named " + std::string(pool_name));
  return *row;
}

}  // namespace memtally
