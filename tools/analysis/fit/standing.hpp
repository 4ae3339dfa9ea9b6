#pragma once

#include "tools/analysis/fit/cache_trace.hpp"

namespace memtally {

/// Above this error, the model of the allocator is not trusted with a run.
inline constexpr double max_model_error = 0.05;

/// Decides how far a replay can be relied on. This sets the fit's standing, its doubt, its notes and its
/// bounds.
void judge_standing(const CacheTrace& trace, const ProcessSummary& process, const DeviceSummary& device,
                    Fit& fit);

}  // namespace memtally
