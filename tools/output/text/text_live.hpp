#pragma once

#include <string>

#include "tools/analysis/summary.hpp"
#include "tools/open/terminal.hpp"

namespace memtally {

/// Shows what a job holds now, from a summary with Sites::all. What matters most comes first, since the
/// screen may cut off the rest.
std::string render_live(const JobSummary& job, std::size_t top, const Style& style);

}  // namespace memtally
