#pragma once

#include "tools/analysis/leaks.hpp"
#include "tools/output/text/page.hpp"

namespace memtally {

/// The section on sites that keep growing; nothing if there are none.
void add_growth(Page& page, const std::vector<Finding>& findings, bool names_processes);

std::string render_leaks(const JobSummary& job, const Leaks& leaks, std::size_t top, const Style& style);
}  // namespace memtally
