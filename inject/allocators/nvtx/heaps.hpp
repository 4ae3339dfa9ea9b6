// NVTX's memory extension, through which a program tells of its own pools.
#pragma once

#include "inject/allocators/nvtx/api.hpp"

namespace memtally {

/// False for any other extension.
bool follow_heaps(const nvtx::Extension& extension);

}  // namespace memtally
