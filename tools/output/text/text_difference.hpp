#pragma once

#include "tools/analysis/difference.hpp"
#include "tools/open/terminal.hpp"

namespace memtally {

/// "The peak in use rose by 5.8 GiB (+240.0%)."
std::string difference_headline(const JobSummary& before, const JobSummary& after,
                                const Difference& difference);
/// Returns sentences on what the figures cover, unless that is all of one process on one GPU.
std::string scope_of_comparison(const JobSummary& before, const JobSummary& after);
/// "local memory: histogram". The result is not yet safe for a terminal.
std::string changed_part_title(const Difference::OfPart& part);
/// Returns how a run went, and its warnings.
std::string story_of_run(const JobSummary& job, const Style& style);

std::string render_difference(const JobSummary& before, const JobSummary& after, const Difference& difference,
                              std::size_t top, const Style& style);

}  // namespace memtally
