#include "tools/analysis/growth/read_steps.hpp"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "schema/base/text.hpp"
#include "tools/analysis/frames.hpp"

namespace memtally {
namespace {

/// A run of up to this many events is read whole, in about a quarter of a second. A longer one is read in
/// samples that have as many together.
constexpr std::uint64_t max_events = 480'000;
constexpr std::uint64_t sample_count = 4;

/// Returns "train step" for "Train step #12", so that numbered ranges repeat.
std::string without_number(const std::string& name) {
  std::string words = lower_case(name);
  std::erase_if(words, [](char letter) { return letter >= '0' && letter <= '9'; });
  return words.substr(0, words.find_last_not_of(" #:=_-/[]()") + 1);
}

bool names_step(const std::string& words) {
  constexpr std::array endings{"step", "iter", "iteration", "batch"};
  return std::ranges::any_of(endings, [&](const char* ending) { return words.ends_with(ending); });
}

Action::Phase phase_of(const Stack& stack) {
  if (std::ranges::any_of(stack, compiles_model)) return Action::Phase::compiles_model;
  if (builds_model(stack)) return Action::Phase::builds_model;
  if (!autograd_step(stack).empty()) return Action::Phase::backward;
  return std::ranges::any_of(stack, calls_layer) ? Action::Phase::calls_model : Action::Phase::other;
}

/// A compiler times its kernels in loops that are none of the program's. This removes its blocks, and the
/// launches between two of them.
void drop_compilation(RunSample& sample) {
  std::vector<Action>& actions = sample.actions;
  std::size_t kept = 0;
  std::optional<std::size_t> kept_at_last_compilation;
  for (const Action& action : actions) {
    if (action.phase == Action::Phase::compiles_model) {
      if (!kept_at_last_compilation) sample.compilations.emplace_back(action.time, action.time);
      sample.compilations.back().second = action.time;
      kept_at_last_compilation = kept = kept_at_last_compilation.value_or(kept);
      continue;
    }
    if (action.type == Action::Type::block) kept_at_last_compilation.reset();
    actions[kept++] = action;
  }
  actions.resize(kept);
}

/// Gives equal keys to the activities that have the same stack or name.
class ActionMaker {
 public:
  explicit ActionMaker(StackReader& stacks) : stacks_(stacks) {}

  Action make(const Activity& activity) {
    const bool is_block = activity.type == Activity::Type::block;
    // A graph's launch has no name, and its address is the graph's number.
    const std::uint64_t id = is_block             ? activity.stack
                             : activity.name != 0 ? activity.name
                                                  : ~static_cast<std::uint32_t>(activity.address);
    const std::uint64_t sort =
        static_cast<std::uint64_t>(activity.type) << 8U | static_cast<std::uint64_t>(activity.layer);
    const auto [entry, is_new] = known_.try_emplace(sort << 48U | std::uint64_t{activity.device} << 32U | id);
    if (is_new) entry->second = describe(activity);
    Action action = entry->second;
    action.time = activity.start;
    action.order = activity.order;
    action.module = activity.label;
    action.end_order = activity.end_order;
    return action;
  }

 private:
  Action describe(const Activity& activity) {
    Action action{.key = static_cast<std::uint32_t>(known_.size() - 1)};
    if (activity.type == Activity::Type::launch) {
      action.type = Action::Type::launch;
    } else if (activity.type == Activity::Type::range) {
      const std::string words = without_number(stacks_.recording().text(activity.name));
      action = {.key = range_keys_.try_emplace(words, action.key).first->second,
                .type = Action::Type::range,
                .names_step = names_step(words)};
    } else if (counts_objects(activity.layer)) {
      action.type = Action::Type::object;
    }
    if (activity.type != Activity::Type::block) return action;
    const Action::Phase phase = phase_of(stacks_.read(activity.stack));
    if (activity.layer == Layer::in_use || phase == Action::Phase::compiles_model) action.phase = phase;
    return action;
  }

  StackReader& stacks_;
  std::unordered_map<std::uint64_t, Action> known_;
  std::unordered_map<std::string, std::uint32_t> range_keys_;
};

}  // namespace

Steps read_steps(StackReader& stacks, const ProcessRecord& process, bool has_framework, Time last_work,
                 Time last_seen) {
  const Recording& recording = stacks.recording();
  // Past the size limit, only the blocks that stayed have rows.
  const Order end =
      process.detail_until ? recording.order_at(process.key, *process.detail_until) : process.events;
  const std::uint64_t count = end <= max_events ? 1 : sample_count;
  const std::uint64_t length = std::min(end, max_events / count);
  const std::map<Order, SegmentRequest> segments = recording.segment_requests(process.key);

  ActionMaker maker(stacks);
  std::vector<RunSample> samples;
  std::uint64_t held = 0;
  for (std::uint64_t i = 0; i < count; ++i) {
    const Order from = i == 0 ? 0 : i + 1 == count ? end - length : (end - length) / (count - 1) * i;
    RunSample sample{.context = {.blocks_held_before = held,
                                 .has_framework = has_framework,
                                 .has_stacks = process.has_stacks(),
                                 .shows_launches = process.identity.made_by != made_by_pytorch,
                                 .is_start_of_run = i == 0,
                                 .is_end_of_run = i + 1 == count && !process.detail_until,
                                 .end = last_seen}};
    const auto add_action = [&](const Activity& activity) {
      if (activity.order > from + length) return false;
      // What a snapshot held before its history began is all put at its start.
      if (process.identity.made_by == made_by_pytorch && activity.start == process.identity.start)
        return true;
      // A cache takes segments only while it warms up, which would make those steps look different.
      if (activity.layer != Layer::statics && !segments.contains(activity.order))
        sample.actions.push_back(maker.make(activity));
      return true;
    };
    recording.for_each_start(process.key, from, add_action, BlockColumns::brief);
    drop_compilation(sample);
    if (sample.actions.empty()) continue;
    if (i == 0) {
      held = static_cast<std::uint64_t>(std::ranges::count_if(sample.actions, [&](const Action& action) {
        return action.type == Action::Type::block && (action.end_order == 0 || action.end_order > length);
      }));
    }
    samples.push_back(std::move(sample));
  }
  return {samples, {.start = last_work, .order = process.events}};
}

}  // namespace memtally
