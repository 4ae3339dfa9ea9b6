#pragma once

#include <string>

#include "schema/base/symbols.hpp"

namespace memtally {

/// Demangles, and leaves out parameters, anonymous namespaces and the marks of compiler-made clones.
std::string readable_function_name(const std::string& linker_name);

/// Returns whether a symbol belongs to a static CUDA runtime or its header. Its name must not be demangled
/// yet.
bool is_cuda_runtime(const Symbol& symbol);

}  // namespace memtally
