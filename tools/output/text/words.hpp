// Phrases that several views share. All are safe for a terminal. Most comments give an example of the result.
#pragma once

#include <string>

#include "tools/analysis/summary.hpp"
#include "tools/open/terminal.hpp"

namespace memtally {

/// "train.py (pid 4121, rank 2)"
std::string process_title(const ProcessSummary& process);
/// "exited with status 1"
std::string process_ending(const ProcessSummary& process);
/// "train.py (pid 4121) ran 312 s and exited normally."
std::string process_story(const ProcessSummary& process, const Style& style);
/// "from 1.000 s to 2.000 s, within step"; empty for a whole run.
std::string window_of(const ProcessSummary& process);
/// Returns " Recording complete." or the like, and a line for each warning.
std::string verdict_on_recording(const JobSummary& job, const Style& style);

/// "in use", "pinned"
std::string layer_title(Layer layer);
/// "in use on GPU 0", "pinned on the host"
std::string layer_place(Layer layer, const DeviceSummary* device);
/// "GPU 0  NVIDIA H200 (139.8 GiB)"
std::string gpu_title(const DeviceRecord& gpu);

/// "2.0 GiB refused at model.py:188 in forward"
std::string refusal_title(const Failure& failure);

/// Draws one bar for each of `width` equal spans of time. A bar is at its tallest for `full` bytes.
std::string sparkline(const std::vector<Bucket>& timeline, std::uint64_t full, Time begin, Time end,
                      std::size_t width);

}  // namespace memtally
