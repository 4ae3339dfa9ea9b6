#pragma once

#include "schema/query/recording.hpp"
#include "tools/analysis/summary.hpp"

namespace memtally {

/// Summarises the whole run of one process. Whatever depends on the other processes of its job is still to be
/// added, by identify_holders(), add_advice() and judge_growth().
ProcessSummary summarise_process(const Recording& recording, const ProcessRecord& record, Sites sites);

}  // namespace memtally
