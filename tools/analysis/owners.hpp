// Tells which library an allocation belongs to.
#pragma once

#include <string>

#include "schema/query/stack_reader.hpp"

namespace memtally {

inline constexpr const char* xla_arena = "XLA's arena";
inline constexpr const char* numba = "Numba";
inline constexpr const char* cuda_python = "cuda-python";

/// Returns "cuBLAS" or the like if a module is one of CUDA's libraries, and else an empty string.
std::string_view cuda_library_of(const std::string& module_path);

/// Returns who owns the allocations that a module makes: a library that is known by name, or else the
/// module's file name.
std::string owner_of(const std::string& module_path);
/// Numba calls the driver through cuda-python or ctypes, so only a whole stack shows it.
std::string owner_of(const Stack& stack);

}  // namespace memtally
