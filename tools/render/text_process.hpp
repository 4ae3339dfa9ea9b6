// The parts of the text report that are about one process.
#pragma once

#include <string>

#include "tools/analysis/summary.hpp"
#include "tools/render/terminal.hpp"

namespace memtally {

/// "train.py (pid 4121, rank 2)"
std::string process_title(const ProcessSummary& process);
/// "exited with status 1"
std::string process_ending(const ProcessSummary& process);
/// Its figures, refusals and sites. Each section starts with an empty line.
std::string process_detail(const ProcessSummary& process, std::size_t top, const Style& style);

}  // namespace memtally
