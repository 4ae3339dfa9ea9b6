// Works out what a process held at the instant of a refusal, and what had been growing until then.
#pragma once

#include <span>

#include "tools/analysis/summary.hpp"

namespace memtally {

/// Fills in Failure::at_refusal for the refusal that was fatal, and for the first and last few for lack of
/// memory. `growing` is the growth of the whole run, which ends at a fatal refusal.
void explain_refusals(const SummaryContext& context, ProcessSummary& process,
                      std::span<const Account* const> accounts, const std::vector<Growth>& growing);

}  // namespace memtally
