#pragma once

#include "tools/analysis/budget.hpp"
#include "tools/open/terminal.hpp"

namespace memtally {

std::string render_verdict(const JobSummary& job, const Budget& budget, const Verdict& verdict,
                           const Style& style);

}  // namespace memtally
