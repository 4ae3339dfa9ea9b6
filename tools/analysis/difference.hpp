// What changed between two runs. A job's figures are sums over its processes and GPUs, each at its own peak.
#pragma once

#include "tools/analysis/summary.hpp"

namespace memtally {

/// A figure in both runs. It is empty, and not 0, for a run that did not measure it.
struct Change {
  std::optional<std::int64_t> before{};
  std::optional<std::int64_t> after{};

  [[nodiscard]] bool is_known() const { return before && after; }
  [[nodiscard]] std::int64_t difference() const { return is_known() ? *after - *before : 0; }
};

struct Difference {
  struct OfLayer {
    Layer layer;
    Change peak{};
    Change total{};
    Change count{};
  };
  struct OfPart {
    PartKind kind;
    std::string name;
    Change bytes;
  };
  struct Named {
    std::string name;
    Change bytes;
  };
  struct OfSite {
    Layer layer;
    /// This points into the later run's summary if the site is in it, and else into the earlier one's.
    const Stack* stack;
    bool is_new;
    bool is_gone;
    Change at_peak;
    Change total;
    Change count;
  };

  std::vector<OfLayer> layers{};
  // These hold only what changed, the largest change first.
  std::vector<OfPart> parts{};
  std::vector<Named> libraries{};  ///< These are their shares of the allocated peak.
  std::vector<Named> processes{};  ///< These are their allocated peaks, if a run has several processes.
  std::vector<OfSite> sites{};
  std::vector<OfSite> unchanged_sites{};  ///< These are only those with a share of the peak.
};

/// Frees the lists of sites that no comparison reads, which are half of a large summary.
JobSummary trimmed_for_comparison(JobSummary job);

/// Both summaries must have been made with Sites::all, and must outlive the result.
Difference compare(const JobSummary& before, const JobSummary& after);

}  // namespace memtally
