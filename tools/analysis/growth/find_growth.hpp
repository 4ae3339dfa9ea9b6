#pragma once

#include <span>

#include "tools/analysis/growth/trend.hpp"
#include "tools/analysis/summary.hpp"

namespace memtally {

/// Returns all that was growing in a process until `end`, the fastest first. The process must have its
/// figures and its steps. `ends_with_run` says that it did next to nothing afterwards.
std::vector<Growth> find_growth(const SummaryContext& context, const ProcessSummary& process,
                                std::span<const Account* const> accounts, RunEnd end, bool ends_with_run);

/// Returns the point of a refusal whose time counts from the start of the process.
RunEnd end_at(const ProcessRecord& process, const FailureRecord& refusal);

/// Puts each Growth into the list of its layer.
void place_growth(ProcessSummary& process, std::vector<Growth> growing);

}  // namespace memtally
