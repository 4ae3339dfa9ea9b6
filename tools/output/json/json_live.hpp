// The lines of `memtally top --json`.
#pragma once

#include "tools/analysis/summary.hpp"

namespace memtally {

std::string live_json_line(const JobSummary& job, std::size_t top);
/// Returns the line for a job of which nothing can be read yet.
std::string waiting_json_line(const std::string& reason);

}  // namespace memtally
