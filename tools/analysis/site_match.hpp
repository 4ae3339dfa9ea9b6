// Finds the same site in two runs, wherever the program was loaded and however its lines have moved.
#pragma once

#include "tools/analysis/usage.hpp"

namespace memtally {

/// The sum of a run's sites that differ only in the frames of libraries.
struct SiteSum {
  const Stack* stack = nullptr;  ///< Null when the run has no such site.
  Amount at_peak{};
  Amount total{};
};

std::vector<std::pair<SiteSum, SiteSum>> match_sites(const std::vector<const SiteFigures*>& before,
                                                     const std::vector<const SiteFigures*>& after);

}  // namespace memtally
