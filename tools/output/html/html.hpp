// Each of these is one page that needs no network, from summaries with Sites::all. Its data are cut down to
// keep it under 10 MB. page/types.d.ts gives their shape.
#pragma once

#include <string>

#include "tools/analysis/difference.hpp"

namespace memtally {

std::string render_html(const JobSummary& job);
std::string render_comparison_html(const JobSummary& before, const JobSummary& after,
                                   const Difference& difference);

}  // namespace memtally
