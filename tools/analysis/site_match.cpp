// Sites are grouped by the functions that they pass through, which a rebuild leaves alone. Within a
// group an edit moves lines but keeps their order, so the two lists are aligned as a diff aligns text.
#include "tools/analysis/site_match.hpp"

#include <algorithm>
#include <map>

#include "tools/analysis/frames.hpp"
#include "tools/analysis/owners.hpp"
#include "tools/analysis/tail_calls.hpp"

namespace memtally {
namespace {

using Lines = std::vector<std::uint64_t>;
using SitesByLines = std::map<Lines, SiteSum>;
using Pairs = std::vector<std::pair<SiteSum, SiteSum>>;

/// Describes a site by the user's own frames and the library that they call, so that it still matches after
/// that library is upgraded.
void identify(const Stack& stack, Functions& functions, Lines& lines) {
  const bool has_python = std::ranges::any_of(stack, is_python);
  if (const std::string step = has_python ? "" : autograd_step(stack); !step.empty())
    return functions.push_back(step);
  const auto counts = [&](const Frame& frame) { return !has_python || frame.is_python(); };
  const auto is_own = [&](const Frame& frame) { return counts(frame) && is_users(frame); };
  const auto innermost_own = std::ranges::find_if(stack, is_own);
  for (auto frame = stack.rbegin(); frame != stack.rend(); ++frame) {
    if (innermost_own != stack.end() ? !is_own(*frame) : !counts(*frame)) continue;
    functions.push_back((*frame)->function);
    lines.push_back((*frame)->line != 0 ? static_cast<std::uint64_t>((*frame)->line) : (*frame)->offset);
  }
  if (innermost_own == stack.end() || innermost_own == stack.begin()) return;
  const auto inner = std::find_if(stack.begin(), innermost_own, [](const Frame& frame) {
    return frame.is_python() && !is_frameworks(frame);
  });
  if (inner != innermost_own) functions.push_back(file_name((*inner)->file) + (*inner)->function);
  if (!has_python && stack.front()->module != (*innermost_own)->module) functions.push_back(owner_of(stack));
}

std::map<Functions, SitesByLines> by_functions(const std::vector<const SiteFigures*>& sites) {
  std::map<Functions, SitesByLines> groups;
  for (const SiteFigures* each : sites) {
    Functions functions;
    Lines lines;
    identify(each->site.stack, functions, lines);
    SiteSum& sum = groups[functions][lines];
    if (sum.stack == nullptr) sum.stack = &each->site.stack;
    sum.at_peak += each->at_peak;
    sum.total += each->site.amount;
  }
  return groups;
}

std::uint32_t similarity(const SitesByLines::value_type& one, const SitesByLines::value_type& other) {
  // Each weight exceeds those below it together. Bytes weigh most, since an edit moves lines but rarely
  // sizes.
  constexpr std::uint32_t for_same_bytes = 8;
  constexpr std::uint32_t for_same_lines = 4;
  constexpr std::uint32_t for_same_count = 1;
  std::uint32_t score = 1;  // Any pair is better than two sites without a partner.
  if (one.second.total.bytes == other.second.total.bytes) score += for_same_bytes;
  if (one.first == other.first) score += for_same_lines;
  if (one.second.total.count == other.second.total.count) score += for_same_count;
  return score;
}

void align(const SitesByLines& before, const SitesByLines& after, Pairs& pairs) {
  // The alignment needs a table with a cell for each pair. Past 64 MB of it, sites are paired by equal lines.
  constexpr std::size_t largest_table = 16'000'000;
  const bool has_same_lines = std::ranges::equal(before, after, {}, &SitesByLines::value_type::first,
                                                 &SitesByLines::value_type::first);
  if (has_same_lines || before.size() * after.size() > largest_table) {
    std::map<Lines, Pairs::value_type> by_line;
    for (const auto& [lines, sum] : before) by_line[lines].first = sum;
    for (const auto& [lines, sum] : after) by_line[lines].second = sum;
    for (const auto& entry : by_line) pairs.push_back(entry.second);
    return;
  }
  const std::vector<SitesByLines::value_type> old(before.begin(), before.end());
  const std::vector<SitesByLines::value_type> now(after.begin(), after.end());
  // best[i][j] is the highest likeness that the rests of both lists can reach.
  std::vector best(old.size() + 1, std::vector<std::uint32_t>(now.size() + 1));
  for (std::size_t i = old.size(); i-- > 0;) {
    for (std::size_t j = now.size(); j-- > 0;)
      best[i][j] =
          std::max({best[i + 1][j], best[i][j + 1], best[i + 1][j + 1] + similarity(old[i], now[j])});
  }
  for (std::size_t i = 0, j = 0; i < old.size() || j < now.size();) {
    const bool pair_up =
        i < old.size() && j < now.size() && best[i][j] == best[i + 1][j + 1] + similarity(old[i], now[j]);
    const bool skip_old = !pair_up && i < old.size() && best[i][j] == best[i + 1][j];
    auto& [first, second] = pairs.emplace_back();
    if (pair_up || skip_old) first = old[i++].second;
    if (!skip_old) second = now[j++].second;
  }
}

using Groups = std::map<Functions, SitesByLines>;

std::vector<const Functions*> paths_only_in(const Groups& groups, const Groups& others) {
  std::vector<const Functions*> paths;
  for (const auto& entry : groups) {
    if (!others.contains(entry.first)) paths.push_back(&entry.first);
  }
  return paths;
}

/// Gives each old group whose path a tail call has changed the path that it has now.
void follow_tail_calls(Groups& old, const Groups& now) {
  const std::vector<const Functions*> gone = paths_only_in(old, now);
  const std::vector<const Functions*> added = paths_only_in(now, old);
  for (const auto& [from, to] : match_across_tail_calls(gone, added)) {
    auto group = old.extract(*gone[from]);
    group.key() = *added[to];
    old.insert(std::move(group));
  }
}

}  // namespace

Pairs match_sites(const std::vector<const SiteFigures*>& before,
                  const std::vector<const SiteFigures*>& after) {
  std::map<Functions, SitesByLines> old = by_functions(before);
  std::map<Functions, SitesByLines> now = by_functions(after);
  follow_tail_calls(old, now);
  for (const auto& entry : now) old.try_emplace(entry.first);
  Pairs pairs;
  for (const auto& [functions, group] : old) align(group, now[functions], pairs);
  return pairs;
}

}  // namespace memtally
