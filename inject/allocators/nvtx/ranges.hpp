// NVTX's ranges. A program may open them before it starts CUDA, or never start it, and then leaves no file.
#pragma once

#include <string>

#include "inject/allocators/nvtx/api.hpp"
#include "inject/cuda/recorder.hpp"

namespace memtally {

/// Ranges with further names than these are all recorded under one name.
inline constexpr std::size_t most_range_names = 10'000;

/// Fills in NVTX's function slots. Each library that uses NVTX has tables of its own.
void follow_ranges(const nvtx::CallbackTables& tables);
/// Records the ranges that were opened before CUDA started. From then on, each range is recorded as it comes.
void send_early_ranges(Recorder& recorder);

/// Returns a message as UTF-8. If it has to be converted, the result points into `room`.
std::string_view text_of(const nvtx::Message& message, std::string& room);

}  // namespace memtally
