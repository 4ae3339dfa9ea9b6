#include "tools/analysis/live_lines.hpp"

#include "tools/analysis/location.hpp"

namespace memtally {

std::vector<LiveLine> live_lines(const Usage& usage, std::size_t top) {
  std::map<std::string, Amount> by_line;
  for (const SiteFigures& each : usage.sites) {
    if (each.live.count != 0) by_line[locate(each.site.stack).lines.front()] += each.live;
  }
  std::vector<LiveLine> lines;
  lines.reserve(by_line.size());
  for (const auto& [location, amount] : by_line) lines.push_back({location, amount});
  std::ranges::stable_sort(lines, std::greater(), [](const LiveLine& line) { return line.amount.bytes; });
  lines.resize(std::min(lines.size(), top));
  return lines;
}

}  // namespace memtally
