// Works out the smallest card on which a process would run, and whether it fits a given one.
#pragma once

#include "tools/analysis/fit/workloads.hpp"

namespace memtally {

/// All that is needed to replay one process on one GPU, with no file open.
struct Replayable {
  Fit fit;  ///< This has everything but the options, the prediction and the savings.
  Cache cache;
  RecordedWorkload recorded;
  bool outside_is_known = true;
};

/// Checks the model against the recorded reserve, and finds what lies outside the cache.
Replayable prepare_replay(const CacheTrace& trace, const Recording& recording, const ProcessSummary& process,
                          const DeviceSummary& device);

struct CacheOption {
  std::string setting;
  Cache cache;
};
/// Returns the cache as it ran, and then under each setting that is worth trying. Expandable segments come
/// second.
std::vector<CacheOption> options_to_try(const Replayable& run);

/// Replays the recorded workload, or another size of it, under each option.
std::vector<FitOption> replay_options(const Replayable& run, const Workload& workload,
                                      std::span<const CacheOption> options,
                                      std::optional<std::uint64_t> card);

/// Replays the whole run.
Fit fit_of(StackReader& stacks, const ProcessSummary& process, const DeviceSummary& device,
           std::optional<std::uint64_t> card, const ProgressCallback& on_progress);

/// Does less, for a report: it stops soon after the peaks, and finds the smallest card for at most two
/// options. Returns nothing for a run without a cache, or one that is still too long.
std::optional<Fit> brief_fit_of(StackReader& stacks, const ProcessSummary& process,
                                const DeviceSummary& device);

}  // namespace memtally
