#pragma once

#include <string>

#include "tools/analysis/summary.hpp"
#include "tools/open/terminal.hpp"

namespace memtally {

inline constexpr std::size_t default_top = 5;

/// Returns each GPU's peak over all processes.
std::string gpu_table(const JobSummary& job, const Style& style);
/// Returns the report, with the verdict first and then the evidence. Lists hold at most `top` sites.
std::string render_text(const JobSummary& job, std::size_t top, const Style& style);

}  // namespace memtally
