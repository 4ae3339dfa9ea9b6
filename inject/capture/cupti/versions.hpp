// What cuptiGetVersion answers in some releases. It counted up until CUDA 12.9, and spells the release since.
#pragma once

#include <cstdint>

namespace memtally {

/// The libraries of CUDA 11.8, 12.0 and 12.1 all answer this, although NVIDIA's list gives 19 for 12.0.
inline constexpr std::uint32_t cupti_12_0 = 18;
inline constexpr std::uint32_t cupti_12_2 = 20;
inline constexpr std::uint32_t cupti_12_9 = 28;
inline constexpr std::uint32_t cupti_13_0 = 130000;
inline constexpr std::uint32_t cupti_13_3 = 130300;

}  // namespace memtally
