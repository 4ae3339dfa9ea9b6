#pragma once

#include <string>

#include "tools/analysis/summary.hpp"

namespace memtally {

/// The evidence and what to try, in two sentences. It holds text from the program as it came.
std::string sentences_for(const Advice& advice);

}  // namespace memtally
