// Memory that rises for a while in a healthy program, because a library is warming up or has a limit of its
// own.
#pragma once

#include "tools/analysis/growth/growth_search.hpp"

namespace memtally {

/// cuBLAS and similar libraries load more of their code as they meet new shapes, and a compiler loads and
/// times each kernel that it makes. Returns whether a stack creates such objects.
bool is_bounded(const GrowthSearch& search, const Account& account, StackId stack);

/// Returns how many rises a stack needs for a trend. A cache of pinned memory takes a few blocks of each size
/// before it reuses them, and so needs more than other stacks do.
std::size_t fewest_rises_for(const GrowthSearch& search, const Account& account, StackId stack);

/// Transformers' generate() replaces its tensors by longer ones for each token, up to the length that it was
/// given. Returns whether that is all that a trend shows.
bool grows_with_one_text(const GrowthSearch& search, const Account& account, StackId stack,
                         const Trend& trend);

}  // namespace memtally
