// Chooses the line that is named for the growth of several stacks.
#pragma once

#include "tools/analysis/growth/growth.hpp"

namespace memtally {

/// Gives a Growth the stack that leads with `line`, through which all its members pass. It has their common
/// callers.
void blame_line(Growth& growth, const SharedFrame& line);

/// The members of each of these belong to one site. Merges those that one line of the user's accounts for,
/// and names that line.
std::vector<Growth> merged_by_line(std::vector<Growth> by_stack);

}  // namespace memtally
