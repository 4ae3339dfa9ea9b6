#include "tools/output/html/site_names.hpp"

#include <fmt/format.h>

#include <map>

#include "tools/analysis/location.hpp"

namespace memtally {

std::vector<std::string> distinct_names(const std::vector<const Stack*>& stacks) {
  constexpr std::size_t most_lines = 32;
  std::vector<std::vector<std::string>> lines;
  std::vector<std::string> names;
  for (const Stack* stack : stacks) {
    lines.push_back(locate(*stack, most_lines).lines);
    names.push_back(lines.back().front() + (lines.back().size() > 1 ? ", from " + lines.back()[1] : ""));
  }
  for (std::size_t depth = 2; depth <= most_lines; ++depth) {
    std::map<std::string, std::vector<std::size_t>> twins;
    for (std::size_t i = 0; i < names.size(); ++i) twins[names[i]].push_back(i);
    if (twins.size() == names.size()) break;
    const auto caller = [&](std::size_t i) {
      return depth < lines[i].size() ? ", from " + lines[i][depth] : "";
    };
    for (const auto& entry : twins) {
      const std::vector<std::size_t>& group = entry.second;
      const bool differ_here =
          std::ranges::any_of(group, [&](std::size_t i) { return caller(i) != caller(group.front()); });
      for (std::size_t k = 0; k < group.size(); ++k) {
        if (differ_here) names[group[k]] += caller(group[k]);
        // Two sites can read the same throughout, as in two files with one name.
        if (depth == most_lines && group.size() > 1)
          names[group[k]] += fmt::format(" ({} of {})", k + 1, group.size());
      }
    }
  }
  return names;
}

}  // namespace memtally
