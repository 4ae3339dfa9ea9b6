#pragma once

#include <string>

#include "tools/analysis/summary.hpp"
#include "tools/open/terminal.hpp"

namespace memtally {

inline constexpr std::size_t default_top = 5;

/// Returns a line for each process, and each GPU's peak over all of them.
std::string job_overview(const JobSummary& job, const Style& style);
/// Returns the report, with the verdict first and then the evidence. Lists hold at most `top` sites.
std::string render_text(const JobSummary& job, std::size_t top, const Style& style);

}  // namespace memtally
