#pragma once

#include <string>

#include "tools/analysis/summary.hpp"

namespace memtally {

/// One page that needs no network, from a summary with all sites. It is thinned to stay under 5 MB.
std::string render_html(const JobSummary& job);

/// Made by the build. The data take the place of %DATA%.
const char* page_template();

}  // namespace memtally
