#pragma once

#include <string>

#include "tools/analysis/summary.hpp"

namespace memtally {

/// Returns one page that needs no network, from a summary with Sites::all. Its data are thinned to keep it
/// under 5 MB.
std::string render_html(const JobSummary& job);

/// The build generates this function. The data take the place of %DATA% in its result.
const char* page_template();

}  // namespace memtally
