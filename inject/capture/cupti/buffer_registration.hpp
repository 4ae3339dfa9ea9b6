#pragma once

#include "inject/capture/cupti/cupti.hpp"

namespace memtally {

/// Registers for CUPTI's activity buffers, unless a profiler in the program did so before CUDA started.
///
/// Why this reads CUPTI's memory: a registration silently replaces the previous one, and CUPTI has no call
/// that tells whether there is one. (cuptiActivityFlushAll succeeds either way, whatever its manual says.) So
/// this compares CUPTI's variables before and after its own registration, and restores any registration that
/// it displaced.
///
/// It is needed only under --kernel-times, and only if the program has loaded CUPTI itself. It assumes that
/// each of the two callbacks is stored in exactly one variable, and checks that. If not, the buffers are left
/// unused.
class BufferRegistration {
 public:
  enum class Outcome : std::uint8_t { registered, taken_by_program, unverified, refused };

  /// `result` receives CUPTI's answer.
  Outcome make(const Cupti& cupti, CUpti_BuffersCallbackRequestFunc request,
               CUpti_BuffersCallbackCompleteFunc complete, CUptiResult& result);

  /// Whether the program's callbacks have replaced ours since, by whatever way they were registered.
  [[nodiscard]] bool was_replaced() const;

 private:
  CUpti_BuffersCallbackRequestFunc request_ = nullptr;
  std::uintptr_t request_variable_ = 0;  ///< Where CUPTI keeps the first callback, or 0 if that is not known.
};

}  // namespace memtally
