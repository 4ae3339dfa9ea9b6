// The gaps that rest on which files were given, and not on any one recording: ranks without a recording, and
// recordings that were seen but not read. They are worked out anew each time, also from the notices in which
// a merged file keeps them, so each one goes as soon as the missing file is given too.
#pragma once

#include "tools/open/input.hpp"
#include "tools/open/ranks.hpp"

namespace memtally {

std::vector<std::string> find_job_gaps(const Inputs& inputs);

/// Stores the gaps of `inputs` in the file that they were merged into, in place of those that they brought.
void store_job_gaps(Database& merged, const Inputs& inputs);
/// Whether a notice is one that store_job_gaps() writes, and so says nothing about its own process.
bool is_job_notice(std::string_view message);

/// Leaves a small file beside the output that an idle rank never made, so that it is not taken for missing.
void leave_idle_note(const Path& output, const IdleRank& rank);
void remove_idle_note(const Path& output);

}  // namespace memtally
