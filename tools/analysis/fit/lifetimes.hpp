// Works out what the in-use peak would be if a change to the program gave some tensors other lifetimes.
#pragma once

#include "tools/analysis/fit/cache_trace.hpp"

namespace memtally {

/// Returns each change that applies to the run, however little it saves. Unless the trace `reaches_end`, its
/// last forward passes may still have been followed by a backward pass.
std::vector<Saving> savings_in_use(const CacheTrace& trace, StackReader& stacks, bool reaches_end);

}  // namespace memtally
