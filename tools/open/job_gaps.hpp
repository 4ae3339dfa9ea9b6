// A gap is a reason why a job's recording is incomplete. Those here depend on which files were given: ranks
// without a recording, and recordings that were seen but not read. They are worked out anew each time, even
// for a merged file that stores them, so each one vanishes as soon as the missing file is given too.
#pragma once

#include "tools/open/input.hpp"
#include "tools/open/ranks.hpp"

namespace memtally {

std::vector<std::string> find_job_gaps(const Inputs& inputs);

/// Stores the gaps of `inputs` in the file that they were merged into, in place of those that they brought.
void store_job_gaps(Database& merged, const Inputs& inputs);
/// Returns whether store_job_gaps() wrote this notice, which then says nothing about the process that holds
/// it.
bool is_job_notice(std::string_view message);

/// A rank that never used CUDA makes no output. This leaves a small file in its place, so that the rank is
/// not reported as missing.
void leave_idle_note(const Path& output, const IdleRank& rank);
void remove_idle_note(const Path& output);

}  // namespace memtally
