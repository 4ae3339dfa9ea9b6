// What a running process holds now, by line. Its figures "at the end" are those of its latest event.
#pragma once

#include "tools/analysis/usage.hpp"

namespace memtally {

/// The sites that have the same leading line, together.
struct LiveLine {
  std::string location;
  Amount amount{};
};

/// Returns at most `top` lines, the largest first. The usage must be from a summary with Sites::all.
std::vector<LiveLine> live_lines(const Usage& usage, std::size_t top);

}  // namespace memtally
