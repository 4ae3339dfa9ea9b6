// All stacks and kernels at one depth of nested loops occur equally often, and together form a level. The
// search starts at the busiest level, and moves outwards for as long as that one is only a part of a step.
#include "tools/analysis/growth/loop_levels.hpp"

#include <algorithm>
#include <map>

namespace memtally {
namespace {

/// Anything that occurs less often is no loop.
constexpr std::size_t min_iterations = 3;
/// An outer loop with fewer iterations than this runs over epochs or phases, unless the inner one is over
/// layers.
constexpr std::size_t min_outer_iterations = 8;
/// An outer loop whose own actions are less than a twentieth of all does an occasional chore, such as
/// logging.
constexpr std::size_t chore_share = 20;

struct Level {
  std::vector<const Places*> keys{};  ///< Those of blocks come first, and then the earliest.
  std::size_t actions = 0;
  std::size_t stacks = 0;  ///< This counts the keys that are no launches.
};

/// The level that occurs most often comes first.
std::vector<Level> levels_of(std::span<const Action> actions, const std::vector<Places>& places,
                             std::span<const std::uint32_t> all_counts) {
  std::map<std::size_t, std::vector<const Places*>, std::greater<>> by_count;
  for (std::size_t key = 0; key < places.size(); ++key) {
    // A key that mostly occurs in a loop that was found earlier belongs to that loop.
    if (places[key].size() >= 2 && 2 * places[key].size() >= all_counts[key])
      by_count[places[key].size()].push_back(&places[key]);
  }
  std::vector<Level> levels;
  std::size_t level_count = 0;
  for (const auto& [count, keys] : by_count) {
    // The first or the last iteration may be incomplete.
    if (count + 1 != level_count || count < min_outer_iterations) {
      levels.emplace_back();
      level_count = count;
    }
    levels.back().keys.insert(levels.back().keys.end(), keys.begin(), keys.end());
    levels.back().actions += count * keys.size();
  }
  for (Level& level : levels) {
    const auto is_launch = [&](const Places* key) {
      return actions[key->front()].type == Action::Type::launch;
    };
    std::ranges::sort(level.keys, {},
                      [&](const Places* key) { return std::pair(is_launch(key), key->front()); });
    level.stacks = level.keys.size() - static_cast<std::size_t>(std::ranges::count_if(level.keys, is_launch));
  }
  return levels;
}

/// Returns whether nearly each iteration of `outer` holds several of `inner`, and all together a good part of
/// them.
bool encloses_loop(const Places& outer, const Places& inner) {
  std::size_t with_several = 0;
  std::size_t enclosed = 0;
  auto from = std::ranges::lower_bound(inner, outer.front());
  for (const std::uint32_t place : std::span(outer).subspan(1)) {
    const auto to = std::lower_bound(from, inner.end(), place);
    if (to - from >= 2) ++with_several;
    enclosed += static_cast<std::size_t>(to - from);
    from = to;
  }
  const std::size_t gaps = outer.size() - 1;
  // A kernel may also run in another phase of the program, so a third of its launches is enough.
  return 5 * with_several >= 4 * gaps && 3 * enclosed * outer.size() >= inner.size() * gaps;
}

/// A loop runs over layers if another module does the same in each iteration. Where modules are not known,
/// one layer does fewer things than the model has weights, and is either a forward or a backward pass.
bool runs_over_layers(std::span<const Action> actions, const Places& inner,
                      std::span<const std::uint32_t> blocks_held) {
  // The last iterations are compared, since a model's modules are known only after its first block.
  const TextId module = actions[inner.back()].module;
  const TextId module_before = actions[inner[inner.size() - 2]].module;
  const auto last_iteration =
      actions.subspan(inner[inner.size() - 2], inner.back() - inner[inner.size() - 2]);
  const auto is_outside_model = [](const Action& action) {
    return action.type == Action::Type::block && action.phase == Action::Phase::other;
  };
  const bool is_backward =
      actions[inner.back()].phase == Action::Phase::backward &&
      std::ranges::none_of(last_iteration, [](const Action& action) {
        return action.type == Action::Type::block && action.phase != Action::Phase::backward;
      });
  if (module != 0 && module_before != 0 && module != module_before &&
      std::ranges::none_of(last_iteration, is_outside_model))
    return true;
  const std::uint32_t gap = typical_gap(inner);
  if (!is_backward && gap >= blocks_held[inner.front()]) return false;
  const auto has = [](std::span<const Action> part, Action::Phase phase) {
    return std::ranges::count(part, phase, &Action::phase) != 0;
  };
  const std::uint32_t middle = inner[(inner.size() - 1) / 2];
  const auto iteration = actions.subspan(middle, std::min<std::size_t>(gap, actions.size() - middle));
  return has(actions.subspan(inner.front(), inner.back() - inner.front()), Action::Phase::calls_model) &&
         !(has(iteration, Action::Phase::calls_model) && has(iteration, Action::Phase::backward));
}

/// A step may take blocks before the one that marks it, from a stack that occurs several times in it. This
/// moves each beginning back to those.
Places from_first_block(std::span<const Action> actions, Places beginnings,
                        const std::vector<Places>& places) {
  std::uint32_t shift = 0;
  for (std::uint32_t back = 1, reach = std::min(beginnings.front(), typical_gap(beginnings) - 1);
       back <= reach; ++back) {
    const Action& action = actions[beginnings.front() - back];
    if (action.type != Action::Type::block) continue;
    const Places& its = places[action.key];
    if (its.size() < beginnings.size() || its.back() < beginnings[beginnings.size() - 2]) break;
    shift = back;
  }
  for (std::uint32_t& place : beginnings) place -= shift;
  return beginnings;
}

std::vector<Places> places_by_key(std::span<const Action> actions) {
  std::vector<Places> places;
  for (std::uint32_t place = 0; place < actions.size(); ++place) {
    places.resize(std::max<std::size_t>(places.size(), actions[place].key + 1));
    places[actions[place].key].push_back(place);
  }
  return places;
}

}  // namespace

std::uint32_t typical_gap(const Places& places) {
  std::vector<std::uint32_t> gaps;
  for (std::size_t i = 1; i < places.size(); ++i) gaps.push_back(places[i] - places[i - 1]);
  const auto middle = gaps.begin() + static_cast<std::ptrdiff_t>((gaps.size() - 1) / 2);
  std::ranges::nth_element(gaps, middle);
  return *middle;
}

std::optional<Places> named_steps(std::span<const Action> actions) {
  std::map<std::uint32_t, std::pair<Order, Places>> by_key;
  for (std::uint32_t place = 0; place < actions.size(); ++place) {
    const Action& range = actions[place];
    if (!range.names_step) continue;
    by_key[range.key].first += std::max(range.order, range.end_order) - range.order;
    by_key[range.key].second.push_back(place);
  }
  std::erase_if(by_key, [](const auto& entry) { return entry.second.second.size() < 2; });
  if (by_key.empty()) return std::nullopt;
  auto& [enclosed, places] =
      std::ranges::max_element(by_key, {}, [](const auto& entry) { return entry.second.first; })->second;
  // A range such as "optimizer.step" encloses little, and the search by repetition does as well there.
  if (4 * enclosed < actions[places.back()].order - actions[places.front()].order) return std::nullopt;
  return std::move(places);
}

std::optional<Places> busiest_loop(std::span<const Action> actions, std::span<const std::uint32_t> all_counts,
                                   std::span<const std::uint32_t> blocks_held) {
  const std::vector<Places> places = places_by_key(actions);
  const std::vector<Level> levels = levels_of(actions, places, all_counts);
  const auto weight = [](const Level& level) -> std::size_t {
    // Two phases often launch the same kernels, but rarely share stacks. So a level with several stacks is
    // preferred.
    constexpr std::size_t preference = 20;
    if (level.keys.front()->size() < min_iterations) return 0;
    return level.actions * (level.stacks >= 2 ? preference : 1);
  };
  auto level = std::ranges::max_element(levels, {}, weight);
  if (level == levels.end() || weight(*level) == 0) return std::nullopt;

  const Places* chosen = level->keys.front();
  bool only_launches = level->stacks == 0;
  bool is_layer = runs_over_layers(actions, *chosen, blocks_held);
  while (++level != levels.end()) {
    // A single stack may be an occasional allocation. It marks a step only where the rest are all launches.
    if (level->keys.size() < 2 && !only_launches) continue;
    const auto is_step = [&](const Places* outer) {
      const bool does_much = outer->size() >= min_outer_iterations &&
                             level->actions * chore_share >= outer->back() - outer->front();
      return (does_much || is_layer) && encloses_loop(*outer, *chosen);
    };
    const auto outer = std::ranges::find_if(level->keys, is_step);
    if (outer == level->keys.end()) continue;
    chosen = *outer;
    only_launches = level->stacks == 0;
    is_layer = runs_over_layers(actions, *chosen, blocks_held);
  }
  return from_first_block(actions, *chosen, places);
}

}  // namespace memtally
