// Draws the fits of a job's processes together into one answer.
#pragma once

#include "tools/analysis/summary.hpp"

namespace memtally {

/// It points into a JobSummary, which must outlive it.
struct JobFit {
  struct Member {
    const ProcessSummary* process;
    const DeviceSummary* device;
    const Fit* fit;

    /// Returns the job as it ran, at the size that was asked about.
    [[nodiscard]] const FitOption& as_it_ran() const { return fit->options_asked_for().front(); }
  };

  /// One that does not fit comes first, then one for which that is unknown, and then the one that needs most.
  std::vector<Member> members{};
  /// Whether every process fits the card, if one was given and that can be told.
  std::optional<bool> fits{};
  /// This says why `fits` is unknown, as a clause.
  std::string doubt{};
  /// These are the largest sizes that fit on every GPU, by setting.
  std::map<std::string, std::uint64_t> largest_sizes{};
};

JobFit job_fit_of(const JobSummary& job);

/// Processes that used one GPU at the same time must fit together. Where each fits alone but their sum does
/// not, the answer becomes unknown, since their peaks may not coincide.
void allow_for_shared_gpus(JobSummary& job, std::uint64_t card);

}  // namespace memtally
