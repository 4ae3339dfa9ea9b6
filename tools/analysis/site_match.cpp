// Sites are grouped by the functions that they pass through, which a rebuild leaves alone. Within a
// group an edit moves lines but keeps their order, so the two lists are aligned as a diff aligns text.
#include "tools/analysis/site_match.hpp"

#include <algorithm>
#include <map>

#include "tools/analysis/frames.hpp"
#include "tools/analysis/tail_calls.hpp"

namespace memtally {
namespace {

using Lines = std::vector<std::uint64_t>;
using Pairs = std::vector<std::pair<SiteSum, SiteSum>>;

/// Tells apart the sites that pass through the same functions. A script may have another name in each run, so
/// files only keep sites apart, and need not be equal for a match.
struct Position {
  std::vector<std::string_view> files{};
  Lines lines{};

  // NOLINTNEXTLINE(readability-implicit-bool-conversion): the conversion is the compiler's.
  auto operator<=>(const Position&) const = default;
};
using SitesByLines = std::map<Position, SiteSum>;

/// Splits a site's attribution into what a rebuild or an upgraded library leaves alone, and what those may
/// move.
void identify(const Stack& stack, Functions& functions, Position& position) {
  const Attribution attribution = attribution_of(stack);
  const auto add = [&](const Frame& frame) {
    position.lines.push_back(frame.line != 0 ? static_cast<std::uint64_t>(frame.line) : frame.offset);
    const std::string_view file = frame.file;
    if (position.files.empty() || position.files.back() != file) position.files.push_back(file);
  };
  for (auto frame = attribution.frames.rbegin(); frame != attribution.frames.rend(); ++frame) {
    functions.push_back((*frame)->function);
    add(*frame);
  }
  if (attribution.inner_line) {
    functions.push_back(file_name((*attribution.inner_line)->file) + (*attribution.inner_line)->function);
    add(*attribution.inner_line);
  }
  if (!attribution.activity.empty()) functions.push_back(attribution.activity);
  // A library's file has its version in its name.
  if (!attribution.library.empty())
    functions.push_back(attribution.library.substr(0, attribution.library.find(".so")));
}

std::map<Functions, SitesByLines> by_functions(const std::vector<const SiteFigures*>& sites) {
  std::map<Functions, SitesByLines> groups;
  for (const SiteFigures* each : sites) {
    Functions functions;
    Position position;
    identify(each->site.stack, functions, position);
    SiteSum& sum = groups[functions][position];
    if (sum.stack == nullptr) sum.stack = &each->site.stack;
    sum.at_peak += each->at_peak;
    sum.total += each->site.amount;
  }
  return groups;
}

std::uint32_t similarity(const SitesByLines::value_type& one, const SitesByLines::value_type& other) {
  // Each weight exceeds those below it together. Within a file, bytes weigh most, since an edit moves lines
  // but rarely sizes.
  constexpr std::uint32_t for_same_bytes = 8;
  constexpr std::uint32_t for_same_lines = 4;
  constexpr std::uint32_t for_same_count = 1;
  constexpr std::uint32_t for_same_files = 16;
  std::uint32_t score = 1;  // Any pair is better than two sites without a partner.
  if (one.second.total.bytes == other.second.total.bytes) score += for_same_bytes;
  if (one.first.files == other.first.files) score += for_same_files;
  if (one.first.lines == other.first.lines) score += for_same_lines;
  if (one.second.total.count == other.second.total.count) score += for_same_count;
  return score;
}

void align(const SitesByLines& before, const SitesByLines& after, Pairs& pairs) {
  // The alignment needs a table with a cell for each pair. Past 64 MB of it, sites are paired by equal lines.
  constexpr std::size_t largest_table = 16'000'000;
  const bool has_same_lines = std::ranges::equal(before, after, {}, &SitesByLines::value_type::first,
                                                 &SitesByLines::value_type::first);
  if (has_same_lines || before.size() * after.size() > largest_table) {
    std::map<Position, Pairs::value_type> by_line;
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
