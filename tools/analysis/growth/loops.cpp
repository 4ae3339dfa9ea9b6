#include "tools/analysis/growth/loops.hpp"

#include <algorithm>
#include <map>
#include <queue>
#include <set>

#include "tools/analysis/growth/loop_levels.hpp"

namespace memtally {
namespace {

constexpr std::size_t max_loops = 8;
/// The search ends when less than a hundredth of the actions belongs to no loop.
constexpr std::size_t least_share = 100;
/// Where an iteration is this many times longer than is typical, the rest of it may be another loop.
constexpr std::uint32_t longest_iteration = 4;
/// A CPU queues one pass over a model's layers, or a copy of its weights, within this time.
constexpr Time longest_burst = 1'000'000'000;

/// The deepest models in common use have fewer layers than this.
constexpr std::size_t max_layers = 256;
/// A loop is interrupted where at least this many other actions lie between two of its iterations.
constexpr std::size_t least_interruption = 32;
/// Loading that happens less often than this cannot show a trend.
constexpr std::size_t min_repeated_loads = 5;

/// A loop, and what it did.
struct Candidate {
  Loop loop{};
  bool is_named = false;
  std::size_t actions = 0;
  std::size_t launches = 0;
  std::size_t blocks = 0;  ///< This includes objects, such as the streams of a pool.
  std::size_t objects = 0;
  std::size_t kept_blocks = 0;
  std::size_t stretches = 0;  ///< A stretch is a series of iterations that nothing else interrupts.
  std::size_t blocks_kept_through_stretch = 0;
  std::map<Action::Phase, std::size_t> phases{};
  std::size_t recurring_outside_model =
      0;  ///< This counts the stacks that recur, and lie outside any call of a model.
  std::uint64_t blocks_held_before = 0;
  Order last_order = 0;

  [[nodiscard]] std::size_t count() const { return loop.iterations.size(); }
  [[nodiscard]] bool mostly(Action::Phase phase) const {
    return phases.contains(phase) && 2 * phases.at(phase) > blocks;
  }
  /// Loading keeps nearly all that it takes, and launches at most a few kernels to initialise each block.
  [[nodiscard]] bool only_takes() const {
    return blocks != 0 && 4 * kept_blocks >= 3 * blocks && launches <= 3 * blocks;
  }
  /// Returns whether it loads in several stretches, whether or not it frees what the earlier ones took.
  [[nodiscard]] bool reloads() const {
    return stretches >= 2 && count() >= 4 * stretches && 4 * blocks_kept_through_stretch >= 3 * blocks &&
           blocks != 0 && launches <= 3 * blocks;
  }
  /// Returns whether it takes no longer than so many bursts. This goes by the typical iteration, since the
  /// first ones load code.
  [[nodiscard]] bool is_burst(std::size_t bursts = 1) const {
    std::vector<Time> durations;
    for (std::size_t i = 1; i < count(); ++i)
      durations.push_back(loop.iterations[i].start - loop.iterations[i - 1].start);
    std::ranges::sort(durations);
    return durations[(durations.size() - 1) / 2] < longest_burst * bursts / count();
  }
};

std::vector<std::uint32_t> blocks_held_at(std::span<const Action> actions, std::uint64_t before) {
  std::vector<std::uint32_t> held;
  std::priority_queue<Order, std::vector<Order>, std::greater<>> ends;
  for (const Action& action : actions) {
    while (!ends.empty() && ends.top() <= action.order) ends.pop();
    held.push_back(static_cast<std::uint32_t>(before + ends.size()));
    if (action.type == Action::Type::block) ends.push(action.end_order != 0 ? action.end_order : ~Order{0});
  }
  return held;
}

/// Describes the loop whose iterations begin at `places`, and marks its actions as taken.
Candidate take_loop(std::span<const Action> actions, const Places& places, std::vector<bool>& is_taken) {
  Candidate found;
  const std::uint32_t typical = typical_gap(places);
  std::map<std::uint32_t, std::size_t> counts;
  std::set<std::uint32_t> outside_model;
  for (std::size_t i = 0; i < places.size(); ++i) {
    const std::size_t gap = (i + 1 < places.size() ? places[i + 1] : actions.size()) - places[i];
    const bool is_whole = i + 1 < places.size() && gap <= std::size_t{longest_iteration} * typical;
    auto iteration = actions.subspan(places[i], is_whole ? gap : std::min<std::size_t>(gap, typical));
    // Where another loop follows, its first stack ends this one.
    const auto is_foreign = [&](const Action& action) {
      return action.type == Action::Type::block && !counts.contains(action.key);
    };
    if (!is_whole && i != 0) iteration = {iteration.begin(), std::ranges::find_if(iteration, is_foreign)};
    std::fill_n(is_taken.begin() + places[i], iteration.size(), true);
    // Threads read the clock before their events are put in order.
    const Time start = std::max(iteration.front().time, i != 0 ? found.loop.iterations.back().start : 0);
    found.loop.iterations.push_back({start, std::max(start, iteration.back().time), iteration.front().order});
    found.actions += iteration.size();
    found.last_order = iteration.back().order;
    for (const Action& action : iteration) {
      ++counts[action.key];
      if (action.type == Action::Type::launch) ++found.launches;
      if (action.type != Action::Type::block && action.type != Action::Type::object) continue;
      ++found.blocks;
      if (action.type == Action::Type::object) ++found.objects;
      ++found.phases[action.phase];
      if (action.type == Action::Type::block && action.phase == Action::Phase::other)
        outside_model.insert(action.key);
      if (action.end_order == 0 || action.end_order > actions[places.back()].order) ++found.kept_blocks;
    }
  }
  for (const auto& [key, count] : counts) {
    if (2 * count < places.size()) continue;
    found.loop.recurring_keys.push_back(key);
    if (count > 1) found.recurring_outside_model += outside_model.count(key);
  }
  const std::size_t backward = found.phases[Action::Phase::backward];
  found.loop.trains = backward >= places.size() && found.blocks - backward >= places.size();
  return found;
}

/// Counts a loop's stretches, and the blocks that outlive theirs. `all` has the actions of other loops too.
void add_stretches(Candidate& found, std::span<const Action> all, std::uint32_t typical_length) {
  const auto& iterations = found.loop.iterations;
  const auto at = [&](Order order) { return std::ranges::lower_bound(all, order, {}, &Action::order); };
  const std::size_t interruption =
      std::max(least_interruption, std::size_t{longest_iteration} * typical_length);
  for (std::size_t first = 0, last = 0; last < iterations.size(); ++last) {
    const auto begin = at(iterations[last].order);
    if (last + 1 < iterations.size() &&
        static_cast<std::size_t>(at(iterations[last + 1].order) - begin) < interruption)
      continue;
    ++found.stretches;
    found.blocks_kept_through_stretch += static_cast<std::size_t>(
        std::count_if(at(iterations[first].order), begin + 1, [&](const Action& action) {
          return action.type == Action::Type::block &&
                 (action.end_order == 0 || action.end_order > begin->order);
        }));
    first = last + 1;
  }
}

/// Each layer has weights of its own, so a pass has no more iterations than there were blocks before it.
bool is_one_pass(const Candidate& found, const LoopContext& context) {
  constexpr std::size_t blocks_besides_weights = 4;
  const std::uint64_t held = found.blocks_held_before;
  if (found.loop.trains || (found.launches == 0 && context.shows_launches) || !found.is_burst()) return false;
  // Without stacks, a cache that fills during one pass is all that can be seen of it.
  if (!context.has_stacks) return found.blocks != 0;
  if (!context.has_framework || found.count() > held || found.actions >= held * found.count()) return false;
  // A loop that calls the model in each iteration also does something outside it, such as computing a loss.
  if (found.mostly(Action::Phase::calls_model) || found.mostly(Action::Phase::backward))
    return found.recurring_outside_model == 0;
  // Where no model is called, the weights must divide among the layers, and a kernel uses at most a weight
  // and its bias.
  const bool uses_all_weights =
      !context.shows_launches || held <= 2 * found.launches + blocks_besides_weights;
  return found.count() <= max_layers && held % found.count() <= blocks_besides_weights && uses_all_weights;
}

/// A library may give each weight its first values in a loop of its own, after the model has been built and
/// before it is first called.
bool initialises_weights(const Candidate& found, std::span<const Action> actions) {
  const auto end = std::ranges::upper_bound(actions, found.last_order, {}, &Action::order);
  const auto weights = std::ranges::count(actions.begin(), end, Action::Phase::builds_model, &Action::phase);
  const auto first_call = std::ranges::find(actions, Action::Phase::calls_model, &Action::phase);
  return found.count() <= static_cast<std::size_t>(weights) && first_call >= end &&
         first_call != actions.end() && found.is_burst();
}

/// A program without modules makes each of its weights by a little arithmetic, in a loop before it trains.
bool makes_weights(const Candidate& found, std::span<const Action> actions) {
  const auto first_backward = std::ranges::find(actions, Action::Phase::backward, &Action::phase);
  return first_backward != actions.end() && first_backward->order > found.last_order &&
         found.mostly(Action::Phase::other) && found.kept_blocks >= found.count() &&
         found.blocks <= 3 * found.count() && found.is_burst();
}

bool is_loading(const Candidate& found, std::span<const Action> actions, const LoopContext& context,
                bool has_other_steps) {
  if (has_other_steps && found.reloads() &&
      (found.mostly(Action::Phase::builds_model) || found.is_burst(found.stretches)))
    return true;
  if (initialises_weights(found, actions) || makes_weights(found, actions)) return true;
  // Converting a model to another type frees each old weight, and is loading all the same.
  if (!found.only_takes()) return found.mostly(Action::Phase::builds_model) && found.is_burst();
  if (found.mostly(Action::Phase::builds_model)) return true;
  // The first iteration may also load code, and the last one may lack its launch.
  const bool computes = found.launches != 0 && 10 * found.launches >= 9 * (found.blocks - found.objects);
  if (computes && !found.is_burst()) return false;

  const auto later = std::ranges::upper_bound(actions, found.last_order, {}, &Action::order);
  const bool work_follows = 10 * static_cast<std::size_t>(actions.end() - later) >=
                            actions.size() + 10 * found.actions / found.count();
  if (work_follows && (context.is_start_of_run || context.is_end_of_run)) return true;
  // A checkpoint at the end copies blocks that were there before.
  if (has_other_steps && found.is_burst() && (!computes || found.count() <= found.blocks_held_before))
    return true;

  // A server loads and then waits. A program that also computed may only be pausing for a checkpoint.
  constexpr Time pause_after_loading = 500'000'000;
  constexpr Time pause_after_computing = 30'000'000'000;
  const Time end = found.loop.iterations.back().end;
  const Time pause = std::max(end - found.loop.iterations.front().start,
                              computes ? pause_after_computing : pause_after_loading);
  return context.is_end_of_run && context.end > end + pause;
}

template <class Entry>
void erase_taken(std::vector<Entry>& entries, const std::vector<bool>& is_taken) {
  std::size_t kept = 0;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (!is_taken[i]) entries[kept++] = entries[i];
  }
  entries.resize(kept);
}

}  // namespace

std::vector<Loop> find_loops(std::span<const Action> actions, const LoopContext& context) {
  std::vector<std::uint32_t> counts;
  for (const Action& action : actions) {
    counts.resize(std::max<std::size_t>(counts.size(), action.key + 1));
    ++counts[action.key];
  }
  std::vector<Action> rest(actions.begin(), actions.end());
  std::vector<std::uint32_t> held = blocks_held_at(actions, context.blocks_held_before);
  std::vector<Candidate> candidates;
  while (candidates.size() < max_loops && rest.size() * least_share >= actions.size()) {
    std::optional<Places> places = named_steps(rest);
    const bool is_named = places.has_value();
    if (!places) places = busiest_loop(rest, counts, held);
    if (!places) break;
    std::vector<bool> is_taken(rest.size());
    Candidate& found = candidates.emplace_back(take_loop(rest, *places, is_taken));
    found.is_named = is_named;
    found.blocks_held_before = held[places->front()];
    add_stretches(found, actions, typical_gap(*places));
    erase_taken(rest, is_taken);
    erase_taken(held, is_taken);
  }

  const bool has_work = std::ranges::any_of(
      candidates, [](const Candidate& found) { return !found.only_takes() && !found.reloads(); });
  std::vector<Loop> loops;
  for (Candidate& found : candidates) {
    const bool loads = !found.is_named && is_loading(found, actions, context, has_work);
    found.loop.has_steps = found.is_named || !(loads || is_one_pass(found, context));
    found.loop.loads_repeatedly = loads && has_work && found.stretches >= min_repeated_loads;
    loops.push_back(std::move(found.loop));
  }
  return loops;
}

}  // namespace memtally
