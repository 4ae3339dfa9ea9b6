// Puts growth into words. All results are safe for a terminal.
#pragma once

#include <string>

#include "tools/analysis/leaks.hpp"

namespace memtally {

/// "train.py:74 keeps 80.0 MiB more in every step, since step 500"
std::string growth_claim(const Growth& growth);
/// "80.0 MiB a step, since step 500", or an empty string if no steps are known.
std::string growth_in_steps(const Growth& growth);
/// "55.0 GiB in 704 blocks", or "8.0 GiB cached under 64 streams"
std::string growth_pile(const Growth& growth, Amount amount);
/// Returns whole sentences that say what to change.
std::string growth_cure(const Finding& finding);

}  // namespace memtally
