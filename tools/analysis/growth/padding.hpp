// XLA hands out a whole gap of its arena if that is less than twice the request. So when each step replaces
// its arrays by others of the same sizes, their level wanders for many steps. That can look like a leak, and
// it can hide one. Where it may, growth is judged by what the program asked for.
#pragma once

#include "tools/analysis/growth/growth_search.hpp"

namespace memtally {

/// `growing` is what was found in the account as it is. If padding may have misled that search, this returns
/// the account without the padding of its blocks. Its sites then hold their own timelines.
std::optional<Account> without_padding(const GrowthSearch& search, const Account& account,
                                       std::span<const Growth> growing);

}  // namespace memtally
