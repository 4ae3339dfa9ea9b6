// Values from CUDA releases after 12.0. They are spelled out so that the library is the same whichever
// headers it is built against. tests/portability/layouts.cpp compares them with the headers that have them.
#pragma once

namespace memtally::later {

/// CU_MEM_ALLOCATION_TYPE_MANAGED, of CUDA 13.0.
inline constexpr int managed_allocation = 2;

/// CU_MEM_LOCATION_TYPE_DEVICE_LOCALITY_DOMAIN, of CUDA 13.4. The first byte of such a location's `id` is the
/// device, and the second is the domain within it.
inline constexpr int locality_domain = 6;

/// A type of the same size as CUgraphEdgeData, of CUDA 12.3.
using GraphEdgeData = unsigned long long;

}  // namespace memtally::later
