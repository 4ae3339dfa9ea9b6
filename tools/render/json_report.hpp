#pragma once

#include <string>

#include "tools/analysis/summary.hpp"

namespace memtally {

/// Lists of sites hold at most `top`.
std::string render_json(const JobSummary& job, std::size_t top);

}  // namespace memtally
