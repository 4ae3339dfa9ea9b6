#pragma once

#include <atomic>
#include <span>

#include "inject/stacks/libunwind.hpp"

namespace memtally {

/// Walks the calling thread's stack with libunwind or, where that cannot be used, with the compiler's
/// unwinder, which is some twenty times slower.
class Unwinder {
 public:
  Unwinder();

  /// Fills `buffer` with return addresses, innermost first, and returns the part that is used.
  [[nodiscard]] std::span<void*> walk(std::span<void*> buffer) const;
  /// libunwind remembers the shape of the frame at each address, and cannot be made to forget. If other code
  /// came to lie there, it could follow a wild pointer. So from this call on it is not used.
  void distrust_cache() { is_cache_stale_ = true; }

 private:
  std::atomic<bool> is_cache_stale_{false};
  const Backtrace backtrace_ = load_libunwind();
};

}  // namespace memtally
