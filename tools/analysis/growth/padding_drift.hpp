// XLA hands out a whole gap of its arena if that is less than twice the request. So when each step replaces
// its arrays by others of the same sizes, their level can still drift upwards for many steps.
#pragma once

#include "tools/analysis/growth/growth_search.hpp"

namespace memtally {

/// Removes the growth in which only the allocator's padding rises, and not what the program asked for.
void drop_padding_drift(const GrowthSearch& search, const Account& account, std::vector<Growth>& growing);

}  // namespace memtally
