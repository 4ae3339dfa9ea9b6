#pragma once

#include "inject/capture/cupti/cupti.hpp"

namespace memtally {

/// Registers for CUPTI's activity buffers, unless a profiler in the program did so before CUDA started.
///
/// A registration replaces the one before in silence, and no call tells whether there is one:
/// cuptiActivityFlushAll succeeds either way, whatever its manual says. So this looks at what its own
/// registration changes among CUPTI's variables, and registers again what it displaced. Where it cannot find
/// the place, it takes the buffers to be free.
class BufferClaim {
 public:
  /// Fails only if CUPTI refuses.
  CUptiResult make(const Cupti& cupti, CUpti_BuffersCallbackRequestFunc request,
                   CUpti_BuffersCallbackCompleteFunc complete);

  /// Whether anyone else's functions are registered now, by whatever way they came.
  [[nodiscard]] bool is_lost() const;

 private:
  CUpti_BuffersCallbackRequestFunc request_ = nullptr;
  std::uintptr_t place_of_request_ = 0;
};

}  // namespace memtally
