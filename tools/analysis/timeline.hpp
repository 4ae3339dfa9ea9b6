#pragma once

#include <span>
#include <vector>

#include "schema/ledger/account.hpp"

namespace memtally {

/// Exactly `count` buckets of equal width from `begin` to `end`. No high or low is lost.
std::vector<Bucket> resample(std::span<const Bucket> timeline, Time begin, Time end, std::size_t count);

}  // namespace memtally
