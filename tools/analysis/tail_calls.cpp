#include "tools/analysis/tail_calls.hpp"

#include <algorithm>
#include <set>
#include <string_view>
#include <unordered_map>

namespace memtally {
namespace {

/// Keeps the cost linear even where thousands of paths are made of the same few functions.
constexpr std::size_t max_candidates = 64;

/// For each function, the indices of some paths that have it.
using PathIndex = std::unordered_map<std::string_view, std::set<std::size_t>>;

/// Returns whether both paths end in the same function, and `shorter` is `longer` with some callers left out.
bool lacks_only_callers(const Functions& shorter, const Functions& longer) {
  if (shorter.empty() || longer.empty() || shorter.back() != longer.back()) return false;
  auto next = shorter.begin();
  for (const std::string& function : longer) {
    if (next != shorter.end() && *next == function) ++next;
  }
  return next == shorter.end();
}

PathIndex index_by_every_function(const std::vector<const Functions*>& paths) {
  PathIndex index;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    for (const std::string& function : *paths[i]) index[function].insert(i);
  }
  return index;
}

/// Returns the function of a path that occurs in the fewest paths of an index.
const std::string& rarest_of(const Functions& path, const PathIndex& index) {
  return *std::ranges::min_element(path, {}, [&](const std::string& function) {
    const auto found = index.find(function);
    return found != index.end() ? found->second.size() : 0;
  });
}

}  // namespace

// The longer path of a pair has every function of the shorter one, so it is enough to look for the rarest.
std::vector<std::pair<std::size_t, std::size_t>> match_across_tail_calls(
    const std::vector<const Functions*>& gone, const std::vector<const Functions*>& added) {
  if (gone.empty() || added.empty()) return {};
  PathIndex gone_by_rarest;
  {
    const PathIndex added_by_function = index_by_every_function(added);
    for (std::size_t i = 0; i < gone.size(); ++i) {
      if (!gone[i]->empty()) gone_by_rarest[rarest_of(*gone[i], added_by_function)].insert(i);
    }
  }
  PathIndex gone_by_function = index_by_every_function(gone);

  std::vector<std::pair<std::size_t, std::size_t>> pairs;
  for (std::size_t i = 0; i < added.size(); ++i) {
    const Functions& path = *added[i];
    if (path.empty()) continue;
    std::size_t match = gone.size();
    const auto search = [&](const PathIndex& index, const std::string& function) {
      const auto found = index.find(function);
      if (found == index.end()) return;
      std::size_t tried = 0;
      for (const std::size_t candidate : found->second) {
        if (candidate >= match || ++tried > max_candidates) return;
        if (lacks_only_callers(*gone[candidate], path) || lacks_only_callers(path, *gone[candidate]))
          match = candidate;
      }
    };
    search(gone_by_function, rarest_of(path, gone_by_function));
    for (const std::string& function : path) search(gone_by_rarest, function);
    if (match == gone.size()) continue;

    pairs.emplace_back(match, i);
    for (const std::string& function : *gone[match]) {
      gone_by_function[function].erase(match);
      gone_by_rarest[function].erase(match);
    }
  }
  return pairs;
}

}  // namespace memtally
