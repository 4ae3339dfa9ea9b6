// The allocators inside programs that memtally can follow, such as PyTorch's. Code outside inject/allocators/
// never tests for a particular one, and asks for these traits instead.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "schema/base/terms.hpp"

namespace memtally {

/// The rules by which an allocator keeps idle memory. tools/simulate/ has a model for each.
enum class CacheKind : std::uint8_t {
  none,          ///< The rules are not known, so all that it took counts as needed.
  size_classes,  ///< Small and medium requests share segments, as in PyTorch. It has PyTorch's settings too.
  exact_segments,  ///< Each segment has the size of the request that it was taken for, as in CuPy.
  arena,           ///< Blocks are cut from one region, or from regions that double in size, as in XLA.
  stream_ordered,  ///< The driver's own pools, behind cudaMallocAsync.
};

/// A row of the table in allocators.cpp. Only `id` and `pool_name` are required.
struct AllocatorTraits {
  Allocator id;           ///< This number is part of the recording format.
  const char* pool_name;  ///< Reports show this for a pool that has no name of its own.

  /// A part of the path of the shared library through which it calls the driver.
  std::string_view library{};
  /// Reports show this as the owner of what that library allocates.
  std::string_view owner{};
  /// A part of the paths of its framework's Python files, whose frames say little about a user's model.
  std::string_view python_package{};

  /// All that its library allocates is a cache for its blocks. Growth and refusals of the cache are then put
  /// down to the blocks, and not reported twice. This needs `library` and `owner`.
  bool caches = false;
  CacheKind cache_kind = CacheKind::none;
  /// It rounds each request up to a multiple of this, and may add padding. This is 0 if requests are not
  /// known.
  std::uint64_t block_rounding = 0;
  /// Its pools are arenas that the program announces, and that may lie within each other or within another
  /// allocator's block. Announcing a live block again resizes it.
  bool pools_nest = false;
  /// Its adapter records every request that it gives up on. So if only the driver refused, it recovered.
  bool reports_every_refusal = false;
  /// It may get its segments through a library of the user's, whose calls of the driver are then its own.
  bool has_pluggable_backend = false;

  /// This is set if it takes each of its blocks from the driver, and so never has idle memory. It then asks
  /// the driver for this many bytes more, keeps a header in front of the data, and names the block by that
  /// header.
  std::optional<std::uint64_t> header_bytes{};
  /// The labels of the blocks that it keeps for its own work start with this.
  std::string_view own_label{};

  /// The warning for a process in which its library holds memory, but none of its blocks was recorded.
  std::string_view hint_when_unseen{};
  /// The end of the path of the file through which its framework calls a model and each of its layers.
  std::string_view layer_caller{};
  /// What to try when the program keeps more and more of its blocks.
  std::string_view hint_for_kept_blocks{};
  /// The setting that makes captured graphs share one pool.
  std::string_view graph_pool_setting{};
  /// The environment variable that takes the settings of its cache.
  std::string_view settings_variable{};
  /// The setting to advise when its cache had enough idle memory, but in pieces.
  std::string_view fragmentation_setting{};
  /// The setting to raise when it refused a request without asking the driver.
  std::string_view limit_setting{};
};

std::span<const AllocatorTraits> known_allocators();

/// An id from a later release gets a row without any trait.
const AllocatorTraits& traits_of(Allocator id);
/// Throws if no row has that pool name.
const AllocatorTraits& allocator_named(std::string_view pool_name);
/// These return null if no row matches.
const AllocatorTraits* find_allocator_by_pool(std::string_view pool_name);
const AllocatorTraits* find_allocator_by_owner(std::string_view owner);

/// An Arena event names no allocator, and belongs to the first one whose pools nest.
Allocator allocator_of_arenas();

}  // namespace memtally
