// The settings of PyTorch's caching allocator that change how much memory it takes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace memtally {

struct CacheSettings {
  bool expandable_segments = false;
  /// Idle blocks of at least this size are not split for smaller requests.
  std::uint64_t max_split_bytes = UINT64_MAX;
  /// Requests are rounded up to one of this many steps between two powers of two. Below 2, they are not.
  std::uint64_t power2_divisions = 0;

  /// Applies settings in the syntax of PYTORCH_CUDA_ALLOC_CONF, such as
  /// "expandable_segments:True,max_split_size_mb:128". Returns the entries that may change the cache's size
  /// but that the model does not follow.
  std::vector<std::string> apply(std::string_view text);
  /// Returns the size of the block that a request gets, before any remainder is added to it.
  [[nodiscard]] std::uint64_t rounded(std::uint64_t bytes) const;
};

}  // namespace memtally
