#pragma once

#include <string>

#include "tools/analysis/summary.hpp"
#include "tools/open/terminal.hpp"

namespace memtally {

/// What a job holds now, from a summary with all sites. What matters most comes first, since a screen may cut
/// the rest.
std::string render_live(const JobSummary& job, std::size_t top, const Style& style);

}  // namespace memtally
