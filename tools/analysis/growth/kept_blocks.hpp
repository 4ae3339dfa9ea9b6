// Finds the lines whose blocks or objects pile up in one layer.
#pragma once

#include "tools/analysis/growth/growth_search.hpp"

namespace memtally {

struct LayerGrowth {
  std::vector<Growth> growing{};
  /// How the segments of caches rose, for each of the context's ends. Their stacks only tell which line
  /// happened to enlarge a cache.
  std::vector<Climb> reserve{};
};

LayerGrowth growth_in(const GrowthSearch& search, const Account& account);

}  // namespace memtally
