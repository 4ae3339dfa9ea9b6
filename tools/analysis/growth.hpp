// Tells a site that keeps growing from one that has what it needs. docs/leaks.md gives the rule.
#pragma once

#include <optional>
#include <span>

#include "schema/ledger/account.hpp"

namespace memtally {

/// A site with fewer blocks shows no trend.
inline constexpr std::uint64_t fewest_growing_blocks = 6;

struct Trend {
  Amount amount{};  ///< What it had piled up by the end, or by the shutdown that freed it.
  double bytes_per_second = 0;
  bool was_freed = false;
  bool is_estimate = false;
};

/// Where the two clocks stood when the process was last seen.
struct RunEnd {
  std::uint64_t work = 0;
  Time time = 0;
};

std::optional<Trend> trend_of(const SiteTally& site, std::span<const Stretch> stretches, RunEnd end);

}  // namespace memtally
