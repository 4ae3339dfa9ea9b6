// What the page says in words: the verdict, the advice, the findings, and what a recording lacks.
#pragma once

#include "tools/analysis/leaks.hpp"
#include "tools/output/json/json.hpp"

namespace memtally {

/// Returns the job's verdict as cards, each with the view that shows its evidence.
Json verdict_cards(const JobSummary& job, const std::vector<Finding>& growing);
/// Returns the verdict on one process of a job, if it grows or ran out of memory.
Json own_verdict_cards(const JobSummary& job, const ProcessSummary& process);
Json advice_cards(const JobSummary& job, const ProcessSummary& process);
/// Returns the sections of the text report that have no view of their own on the page.
std::string findings_text(const ProcessSummary& process);
/// Returns sentences on what cannot be shown for a process, and how to get it. The device is null for memory
/// that is on no GPU.
std::vector<std::string> what_is_lacking(const ProcessSummary& process, const DeviceSummary* device);
/// Returns null where there has been no replay.
Json fit_json(const JobSummary& job, const ProcessSummary& process, const DeviceSummary& device);

}  // namespace memtally
