// What changed between two runs. A job's figures are sums over its processes and GPUs, each at its own peak.
#pragma once

#include "tools/analysis/summary.hpp"

namespace memtally {

/// A figure in both runs. Unknown is not 0: that run did not measure it.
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
    const Stack* stack;  ///< In a summary: that of the later run, if the site is in it.
    bool is_new;
    bool is_gone;
    Change at_peak;
    Change total;
    Change count;
  };

  std::vector<OfLayer> layers{};
  // These hold only what changed, the largest change first.
  std::vector<OfPart> parts{};
  std::vector<Named> libraries{};  ///< In the allocated layer.
  std::vector<Named> processes{};  ///< Their allocated peaks, if there are several.
  std::vector<OfSite> sites{};
};

/// Frees the lists of sites that no comparison reads, which are half of a large summary.
JobSummary trimmed_for_comparison(JobSummary job);

/// The summaries must have all sites.
Difference compare(const JobSummary& before, const JobSummary& after);

}  // namespace memtally
