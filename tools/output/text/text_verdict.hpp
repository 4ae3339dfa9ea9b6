#pragma once

#include "tools/analysis/leaks.hpp"
#include "tools/output/text/page.hpp"

namespace memtally {

/// Adds the sentence that a user acts on: why the job ran out of memory, what grows, or why that cannot be
/// told.
/// `subject` is the process whose ending and steps it speaks of. Returns the growth that it names, or null.
const Finding* add_verdict(Page& page, const JobSummary& job, const ProcessSummary& subject,
                           const std::vector<Finding>& growing);

}  // namespace memtally
