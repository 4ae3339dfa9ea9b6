#pragma once

#include "schema/query/stack_reader.hpp"
#include "tools/analysis/growth/steps.hpp"

namespace memtally {

/// Reads a bounded number of a process's rows, and finds its steps. `last_work` is the time of its last block
/// or launch.
Steps read_steps(StackReader& stacks, const ProcessRecord& process, bool has_framework, Time last_work);

}  // namespace memtally
