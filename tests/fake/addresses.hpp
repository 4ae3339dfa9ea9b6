#pragma once

#include <cstdint>
#include <string>

namespace fake {

/// Does the work of cuGetProcAddress, and returns its result.
int look_up_address(const std::string& name, void** function, int version, std::uint64_t flags);

}  // namespace fake
