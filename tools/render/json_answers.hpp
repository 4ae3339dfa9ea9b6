#pragma once

#include "tools/analysis/difference.hpp"
#include "tools/analysis/leaks.hpp"

namespace memtally {

/// Lists of sites hold at most `top`.
std::string render_leaks_json(const JobSummary& job, const Leaks& leaks, std::size_t top);
std::string render_difference_json(const JobSummary& before, const JobSummary& after,
                                   const Difference& difference, std::size_t top);

}  // namespace memtally
