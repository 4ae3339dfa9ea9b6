#pragma once

#include <optional>
#include <span>

#include "schema/account.hpp"

namespace memtally {

inline constexpr std::uint64_t growth_windows = 8;

/// The most that a site held, if it kept growing from `begin` to `end`.
///
/// The time is cut into equal windows. A site grows when the least that it held rises from window to window:
/// never falling, and pausing at most twice. The last window is left out, since a program may free there what
/// it leaked all along. So a block taken once, a cache that levels off and a burst at the start do not count.
std::optional<Amount> growth_of(const SiteTally& site, std::span<const Bucket> timeline, Time begin,
                                Time end);

}  // namespace memtally
