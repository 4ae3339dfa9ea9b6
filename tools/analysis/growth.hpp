// Tells a site that keeps growing from one that has what it needs. docs/leaks.md gives the rule.
#pragma once

#include <optional>
#include <span>

#include "schema/ledger/account.hpp"

namespace memtally {

/// A site with fewer blocks shows no trend.
inline constexpr std::uint64_t min_growing_blocks = 6;

struct Trend {
  /// The site held this much at the end, or just before the program's shutdown freed it.
  Amount amount{};
  double bytes_per_second = 0;
  bool was_freed = false;
  bool is_estimate = false;
};

/// How much work the process had done when it was last seen, and when that was.
struct RunEnd {
  std::uint64_t work = 0;
  Time time = 0;
};

/// Returns nothing unless the site keeps growing. Growth is measured per allocation and launch, not per
/// second, so a pause does not change the verdict.
std::optional<Trend> trend_of(const SiteTally& site, std::span<const WorkBucket> work_buckets, RunEnd end);

}  // namespace memtally
