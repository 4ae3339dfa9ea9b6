// The processes and GPUs that a filter asks about.
#pragma once

#include "tools/analysis/summary.hpp"

namespace memtally {

bool is_chosen(const DeviceSummary& device, const Filter& filter);
bool is_chosen(const ProcessSummary& process, const Filter& filter);

/// Throws, with the reason, if no process is chosen.
void check_choice(const std::vector<ProcessSummary>& processes, const Filter& filter);

/// Also drops the processes that have no time in the filter's window.
void keep_chosen(std::vector<ProcessSummary>& processes, const Filter& filter);
/// Also keeps the processes that share a chosen GPU with a chosen one, and all GPUs of both.
void keep_chosen_and_neighbours(std::vector<ProcessSummary>& processes, const Filter& filter);

}  // namespace memtally
