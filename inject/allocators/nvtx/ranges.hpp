// NVTX's ranges. A program may open them before it starts CUDA, or never start it, and then leaves no file.
#pragma once

#include <string>

#include "inject/allocators/nvtx/api.hpp"
#include "inject/cuda/recorder.hpp"

namespace memtally {

/// Each domain may use this many names, so that a library cannot use up those of the program. Ranges with
/// further names are all recorded under one.
inline constexpr std::size_t most_range_names = 10'000;
/// This bounds the names of all domains together, apart from the default one.
inline constexpr std::size_t most_names_in_domains = 4 * most_range_names;

/// Fills in NVTX's function slots. Each library that uses NVTX has tables of its own.
void follow_ranges(const nvtx::CallbackTables& tables);
/// Records the ranges that were opened before CUDA started. From then on, each range is recorded as it comes.
void send_early_ranges(Recorder& recorder);

/// Returns a message as UTF-8. If it has to be converted, the result points into `room`.
std::string_view text_of(const nvtx::Message& message, std::string& room);

}  // namespace memtally
