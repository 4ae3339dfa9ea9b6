#pragma once

#include "tools/analysis/difference.hpp"
#include "tools/open/terminal.hpp"

namespace memtally {

std::string render_difference(const JobSummary& before, const JobSummary& after, const Difference& difference,
                              std::size_t top, const Style& style);

}  // namespace memtally
