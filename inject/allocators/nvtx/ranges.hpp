// NVTX's ranges. A program may open them before it starts CUDA, or never start it, and then leaves no file.
#pragma once

#include <string>

#include "inject/allocators/nvtx/api.hpp"
#include "inject/cuda/recorder.hpp"

namespace memtally {

/// Later names are all recorded as one.
inline constexpr std::size_t most_range_names = 10'000;

/// Each library that uses NVTX has tables of its own.
void follow_ranges(const nvtx::CallbackTables& tables);
/// Sends the ranges that are open, and from then on each as it comes.
void send_early_ranges(Recorder& recorder);

/// `room` may hold the result.
std::string_view text_of(const nvtx::Message& message, std::string& room);

}  // namespace memtally
