#pragma once

#include "schema/query/stack_reader.hpp"
#include "tools/analysis/growth/steps.hpp"

namespace memtally {

/// Reads a bounded number of a process's rows, and finds its steps. `last_work` is the time of its last block
/// or launch, and from then until `last_seen` the program was idle.
Steps read_steps(StackReader& stacks, const ProcessRecord& process, bool has_framework, Time last_work,
                 Time last_seen);

}  // namespace memtally
