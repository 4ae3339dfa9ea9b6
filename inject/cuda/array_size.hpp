#pragma once

#include <cuda.h>

#include <cstdint>
#include <optional>

namespace memtally {

/// The bytes of an array's elements over all its levels, without the padding that the driver adds.
/// Nothing for a format that is unknown.
std::optional<std::uint64_t> array_bytes(const CUDA_ARRAY3D_DESCRIPTOR& array, unsigned levels);

}  // namespace memtally
