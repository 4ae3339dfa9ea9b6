#pragma once

#include <string>

#include "tools/analysis/summary.hpp"

namespace memtally {

/// Returns the evidence and what to try, in two sentences. Names from the program are not yet escaped for a
/// terminal.
std::string sentences_for(const Advice& advice);

}  // namespace memtally
