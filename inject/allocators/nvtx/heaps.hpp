// NVTX's memory extension, through which a program reports its own pools (heaps) and their blocks (regions).
#pragma once

#include "inject/allocators/nvtx/api.hpp"

namespace memtally {

/// Fills in the extension's function slots. Returns false if it is not the memory extension.
bool follow_heaps(const nvtx::Extension& extension);

}  // namespace memtally
