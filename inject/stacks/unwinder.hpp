#pragma once

#include <span>

namespace memtally {

/// Walks the calling thread's stack with libunwind or, where that cannot be used, with the compiler's
/// unwinder, which is some twenty times slower.
class Unwinder {
 public:
  Unwinder();

  /// Fills `buffer` with return addresses, innermost first, and returns the part that is used.
  [[nodiscard]] std::span<void*> walk(std::span<void*> buffer) const;

 private:
  int (*backtrace_)(void**, int) = nullptr;
};

}  // namespace memtally
