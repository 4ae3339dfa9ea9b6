#pragma once

#include "tools/analysis/leaks.hpp"
#include "tools/output/text/page.hpp"

namespace memtally {

/// Adds the section on sites that keep growing, if there are any.
void add_growth(Page& page, const std::vector<Finding>& findings, bool names_processes);

void add_live_sites(Page& page, const std::string& title, const std::vector<Finding>& findings,
                    bool names_processes);
std::string render_leaks(const JobSummary& job, const Leaks& leaks, std::size_t top, const Style& style);
}  // namespace memtally
