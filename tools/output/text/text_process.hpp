// The parts of the text report that are about one process.
#pragma once

#include <string>

#include "tools/analysis/summary.hpp"
#include "tools/open/terminal.hpp"

namespace memtally {

/// Returns a process's figures, refusals and sites. Each section starts with an empty line.
std::string process_detail(const ProcessSummary& process, std::size_t top, const Style& style);

}  // namespace memtally
