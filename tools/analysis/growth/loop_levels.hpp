// Chooses, among nested loops, the one whose iterations a person would call steps.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "tools/analysis/growth/loops.hpp"

namespace memtally {

/// The places, in a list of actions, at which a loop's iterations begin.
using Places = std::vector<std::uint32_t>;

/// Returns the median distance between neighbouring places, of which there must be at least two.
std::uint32_t typical_gap(const Places& places);

/// Returns the beginnings of the ranges that the program itself calls steps, if they enclose much of its
/// work.
std::optional<Places> named_steps(std::span<const Action> actions);

/// Returns the iterations of the loop that does most of these actions, or nothing if none repeats.
/// `all_counts` says how often each key occurs in the whole run, and `blocks_held` how many blocks were live
/// at each of these actions.
std::optional<Places> busiest_loop(std::span<const Action> actions, std::span<const std::uint32_t> all_counts,
                                   std::span<const std::uint32_t> blocks_held);

}  // namespace memtally
