#include "tools/analysis/growth/blame.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "tools/analysis/frames.hpp"

namespace memtally {
namespace {

/// When this many lines of a model grow, the fault lies with the line that calls the model and keeps its
/// result.
constexpr std::size_t min_lines_in_model = 3;
/// A helper that allocates for up to this many callers is listed once for each, since it is the callers that
/// leak.
constexpr std::size_t max_callers_apart = 3;

/// Returns the user's outermost line that calls a model.
std::optional<SharedFrame> call_of_model(const Stack& stack) {
  const SharedFrame* caller = nullptr;
  for (auto frame = stack.rbegin(); frame != stack.rend(); ++frame) {
    if (calls_layer(*frame) && caller != nullptr) return *caller;
    if (is_python(*frame)) caller = is_user_code(*frame) ? &*frame : nullptr;
  }
  return std::nullopt;
}

void absorb(Growth& sum, Growth other) {
  std::ranges::move(other.members, std::back_inserter(sum.members));
  sum.site.amount += other.site.amount;
  sum.bytes_per_second += other.bytes_per_second;
  sum.count_per_second += other.count_per_second;
  sum.count_per_step += other.count_per_step;
  if (sum.bytes_per_step && other.bytes_per_step) *sum.bytes_per_step += *other.bytes_per_step;
  sum.was_freed |= other.was_freed;
  sum.is_estimate |= other.is_estimate;
  if (other.since < sum.since) {
    sum.since = other.since;
    sum.since_step = other.since_step;
    sum.since_is_rough = other.since_is_rough;
  }
  sum.until_step =
      sum.until_step && other.until_step ? std::max(sum.until_step, other.until_step) : std::nullopt;
}

Growth sum_of_growth(std::span<Growth* const> parts) {
  double rate = 0;
  for (const Growth* part : parts) rate += part->bytes_per_second;
  for (Growth* part : parts) {
    for (Growth::Member& member : part->members)
      member.share_of_rate *= rate > 0 ? part->bytes_per_second / rate : 0;
  }
  Growth sum = std::move(*parts.front());
  for (Growth* part : parts.subspan(1)) absorb(sum, std::move(*part));
  return sum;
}

using GrowthByLine = std::map<SharedFrame, std::map<Stack, std::vector<Growth*>>>;

std::vector<Growth*> all_in(const GrowthByLine::mapped_type& by_callers) {
  std::vector<Growth*> all;
  for (const auto& entry : by_callers) all.insert(all.end(), entry.second.begin(), entry.second.end());
  return all;
}

/// `parts` are all of one kind.
void merge_into(std::vector<Growth>& merged, const std::vector<Growth*>& parts) {
  std::map<SharedFrame, std::set<SharedFrame>> lines_by_call;
  for (const Growth* growth : parts) {
    const Stack& stack = growth->members.front().stack;
    if (const auto call = call_of_model(stack))
      lines_by_call[*call].insert(attribution_of(stack).frames.front());
  }
  GrowthByLine lines;
  for (Growth* growth : parts) {
    const Stack& stack = growth->members.front().stack;
    const auto call = call_of_model(stack);
    Stack frames = attribution_of(stack).frames;
    if (call && lines_by_call[*call].size() >= min_lines_in_model)
      frames.erase(frames.begin(), std::ranges::find(frames, *call));
    if (frames.empty()) frames = site_key(stack);
    lines[frames.front()][frames].push_back(growth);
  }
  for (const auto& [line, by_callers] : lines) {
    if (by_callers.size() > max_callers_apart) {
      blame_line(merged.emplace_back(sum_of_growth(all_in(by_callers))), line);
      continue;
    }
    for (const auto& entry : by_callers) blame_line(merged.emplace_back(sum_of_growth(entry.second)), line);
  }
}

}  // namespace

void blame_line(Growth& growth, const SharedFrame& line) {
  const Stack& largest = std::ranges::max_element(growth.members, {}, [](const Growth::Member& member) {
                           return member.amount.bytes;
                         })->stack;
  const auto place = std::ranges::find(largest, line);
  Stack callers(place, largest.end());
  bool has_one_way_in = true;
  for (const Growth::Member& member : growth.members) {
    const auto its_place = std::ranges::find(member.stack, line);
    callers.erase(std::mismatch(callers.begin(), callers.end(), its_place, member.stack.end()).first,
                  callers.end());
    has_one_way_in =
        has_one_way_in && site_key({member.stack.begin(), its_place}) == site_key({largest.begin(), place});
  }
  // The frames within the line are kept only if they tell the same for all.
  const bool leads = place == largest.end() || attribution_of(largest).frames.front() == line;
  Stack stack(largest.begin(), has_one_way_in || (leads && !is_python(line)) ? place : largest.begin());
  stack.insert(stack.end(), callers.begin(), callers.end());
  if (stack.empty()) stack = largest;
  const auto has_same_label = [&](const Growth::Member& member) {
    return has_label(member.stack) && member.stack.front() == stack.front();
  };
  if (has_label(stack) && stack.size() > 1 && !std::ranges::all_of(growth.members, has_same_label))
    stack.erase(stack.begin());
  growth.site.stack = std::move(stack);
}

std::vector<Growth> merged_by_line(std::vector<Growth> by_stack) {
  std::map<GrowthKind, std::vector<Growth*>> by_kind;
  for (Growth& growth : by_stack) by_kind[growth.kind].push_back(&growth);
  std::vector<Growth> merged;
  for (const auto& entry : by_kind) merge_into(merged, entry.second);
  return merged;
}

}  // namespace memtally
