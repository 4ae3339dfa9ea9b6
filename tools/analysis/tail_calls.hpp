// A caller leaves the stack when the compiler turns its call into a jump, so a rebuild can change the
// functions that a site passes through.
#pragma once

#include <string>
#include <vector>

namespace memtally {

/// The functions of a call path, the outermost first.
using Functions = std::vector<std::string>;

/// Pairs each added path, in order, with the first path left in `gone` that ends alike and differs from it
/// only in that one of the two lacks some callers. Returns each pair's index in `gone` and in `added`.
std::vector<std::pair<std::size_t, std::size_t>> match_across_tail_calls(
    const std::vector<const Functions*>& gone, const std::vector<const Functions*>& added);

}  // namespace memtally
