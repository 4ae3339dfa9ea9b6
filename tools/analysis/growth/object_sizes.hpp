#pragma once

#include "tools/analysis/growth/growth_search.hpp"

namespace memtally {

/// An account of objects counts them in place of bytes. This gives its growth an estimate in bytes, from how
/// much the footprint rose for them.
void estimate_object_sizes(const GrowthSearch& search, const Account& account, std::vector<Growth>& growing);

}  // namespace memtally
