// What differs between the releases of CUPTI.
#pragma once

#include <cupti_callbacks.h>

#include <cstdint>

namespace memtally {

// These are answers of cuptiGetVersion. It counted up until CUDA 12.9, and has spelled out the release since.
/// The libraries of CUDA 11.8, 12.0 and 12.1 all answer this, although NVIDIA's list gives 19 for 12.0.
inline constexpr std::uint32_t cupti_12_0 = 18;
inline constexpr std::uint32_t cupti_12_2 = 20;
inline constexpr std::uint32_t cupti_12_9 = 28;
inline constexpr std::uint32_t cupti_13_0 = 130000;
inline constexpr std::uint32_t cupti_13_3 = 130300;

// The domain and the id of CUPTI_CBID_STATE_FATAL_ERROR. They are spelled out so that the library is the same
// when it is built against older headers, which lack them.
inline constexpr auto cupti_state_domain = static_cast<CUpti_CallbackDomain>(6);
inline constexpr CUpti_CallbackId cupti_fatal_error = 1;

// These bounds leave room for later releases. CUPTI 13.2 has 7 domains, under 900 callbacks in its largest,
// and under 70 kinds of activity.
inline constexpr std::size_t max_callback_domains = 8;
inline constexpr std::size_t max_callback_ids = 2048;
inline constexpr std::size_t max_activity_kinds = 128;

}  // namespace memtally
