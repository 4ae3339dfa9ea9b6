#pragma once

#include <string>

#include "tools/analysis/summary.hpp"
#include "tools/render/terminal.hpp"

namespace memtally {

inline constexpr std::size_t default_top = 5;

/// The verdict, then the evidence. Lists hold at most `top` sites.
std::string render_text(const JobSummary& job, std::size_t top, const Style& style);

}  // namespace memtally
