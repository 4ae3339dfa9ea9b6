// Checks each process on each GPU against the limits of `memtally check`.
#pragma once

#include "tools/analysis/difference.hpp"
#include "tools/analysis/fit/job_fit.hpp"
#include "tools/analysis/leaks.hpp"

namespace memtally {

struct Budget {
  /// Limits can be set for the allocated and in-use layers and for the footprint.
  std::map<Layer, std::uint64_t> limits{};
  /// The job must fit a card of this size. Its summary must then have its fits.
  std::optional<std::uint64_t> card{};
  bool forbids_growth = false;
  bool forbids_leftovers = false;
  /// The peaks may be higher than those of a baseline by this share of them, or by so many bytes.
  struct Increase {
    std::optional<double> share{};
    std::uint64_t bytes = 0;
  };
  Increase max_increase{};
  const JobSummary* baseline = nullptr;
  std::vector<Suppression> suppressions{};
};

/// The result of a check. It points into the JobSummary, which must outlive it.
struct Verdict {
  struct Measure {
    const ProcessSummary* process;
    const DeviceSummary* device;
    Layer layer;
    std::uint64_t limit;
    std::uint64_t bytes;
    bool estimated;
  };

  std::vector<Measure> exceeded{};
  /// For each limit that nothing exceeded, this has the measure that came closest.
  std::vector<Measure> kept{};
  /// A peak of the job beside that of the baseline.
  struct Comparison {
    Layer layer;
    Change peak;
    std::uint64_t allowed_bytes;
    const Stack* site = nullptr;  ///< This is the site whose share of the peak rose most, if one did.

    [[nodiscard]] bool is_over() const {
      return peak.difference() > 0 && static_cast<std::uint64_t>(peak.difference()) > allowed_bytes;
    }
  };
  std::vector<Comparison> compared{};
  std::optional<std::uint64_t> card{};
  JobFit fit{};  ///< This is filled only if there is a card.
  /// These died for lack of memory, so their peaks are only lower bounds.
  std::vector<const ProcessSummary*> starved{};
  /// It has only what the budget forbids: the sites that grow, and those with blocks that were never freed.
  Leaks leaks{};
  std::vector<std::string>
      blind_spots{};  ///< These are reasons why growth cannot be ruled out. They do not change the status.
  std::vector<std::string> doubts{};  ///< These are reasons why a pass would prove nothing.

  [[nodiscard]] bool failed() const;
};

/// A budget with a baseline or against leftovers needs summaries with Sites::all.
Verdict judge(const JobSummary& job, const Budget& budget);

}  // namespace memtally
