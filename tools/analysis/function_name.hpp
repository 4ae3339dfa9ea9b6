#pragma once

#include <string>

#include "schema/base/symbols.hpp"

namespace memtally {

/// Demangles, and leaves out parameters, anonymous namespaces and the marks of compiler-made clones.
std::string readable_function_name(const std::string& linker_name);

/// Whether a symbol, still with the linker's name, is part of a static CUDA runtime or of its header.
bool is_cuda_runtime(const Symbol& symbol);

}  // namespace memtally
