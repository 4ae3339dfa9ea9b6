// Names what a program asked of a CUDA library, for memory that the library took.
#pragma once

#include <string>

#include "schema/query/stack_reader.hpp"

namespace memtally {

struct LibraryCall {
  /// This is "cufftPlan1d", "a cuBLAS workspace" or the like. It is empty if no known library took the
  /// memory.
  std::string name{};
  /// What the call creates, such as "cuFFT plan", if that stays until the program destroys it.
  std::string creates{};
  /// A framework or the library keeps this memory for itself, so the program cannot free it.
  bool is_kept_by_library = false;
};

LibraryCall library_call_of(const Stack& stack);

inline constexpr const char* cublas_workspace = "a cuBLAS workspace";

}  // namespace memtally
