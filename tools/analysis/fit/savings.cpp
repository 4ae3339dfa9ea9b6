#include "tools/analysis/fit/savings.hpp"

#include <set>

#include "tools/analysis/fit/lifetimes.hpp"

namespace memtally {
namespace {

/// Returns the stack that took the most bytes in the requests that `counts` picks by their number.
template <class Counts>
StackId heaviest_stack(const CacheTrace& trace, Counts counts) {
  std::map<StackId, std::uint64_t> bytes;
  for (std::size_t i = 0; i < trace.blocks.size(); ++i) {
    if (counts(i) && trace.roles.origin(trace.blocks[i].stack).kind != Origin::Kind::workspace)
      bytes[trace.blocks[i].stack] += trace.blocks[i].bytes;
  }
  return bytes.empty() ? 0 : std::ranges::max_element(bytes, {}, &decltype(bytes)::value_type::second)->first;
}

Saving best_setting(const CacheTrace& trace, const Replayable& run, std::uint64_t reserve,
                    StackReader& stacks) {
  Saving saving{.kind = Saving::Kind::allocator_setting, .before = reserve, .after = reserve};
  for (const auto& [setting, cache] : options_to_try(run)) {
    if (setting.empty()) continue;
    // Expandable segments come first, and another setting must do clearly better, since it suits fewer runs.
    const std::uint64_t after = endless_reserve(run.recorded.workload, cache);
    if (after < saving.after - saving.after / 20)
      std::tie(saving.after, saving.subject) = std::pair(after, setting);
  }
  if (saving.subject.empty()) return saving;
  std::set<Order> enlarging;
  for (const DriverBlockRecord& segment : trace.segments) {
    const auto next = std::ranges::upper_bound(trace.blocks, segment.order, {}, &TracedBlock::order);
    if (next != trace.blocks.end() && !trace.roles.origin(next->stack).in_backward)
      enlarging.insert(next->order);
  }
  saving.stack = stacks.read(
      heaviest_stack(trace, [&](std::size_t i) { return enlarging.contains(trace.blocks[i].order); }));
  return saving;
}

/// Replays the run with the chosen arenas made into one. The workspaces that cuBLAS keeps for each stream go
/// with them.
template <class IsChosen>
void merge_arenas(const CacheTrace& trace, const Replayable& run, IsChosen is_chosen, StackReader& stacks,
                  Saving& saving) {
  const std::vector<ArenaKey>& arenas = run.recorded.arenas;
  const auto kept = static_cast<Workload::Arena>(std::ranges::find_if(arenas, is_chosen) - arenas.begin());
  Workload workload = run.recorded.workload;
  saving.stack = caller_of_model(stacks.read(
      heaviest_stack(trace, [&](std::size_t i) { return is_chosen(arenas[workload.requests[i].arena]); })));
  for (std::size_t i = 0; i < workload.requests.size(); ++i) {
    Workload::Request& request = workload.requests[i];
    if (!is_chosen(arenas[request.arena])) continue;
    const bool is_workspace =
        trace.roles.origin(trace.blocks[i].stack).kind == Origin::Kind::workspace && !request.has_fallback;
    if (is_workspace && arenas[request.arena].second != arenas[kept].second) request.bytes = 0;
    request.arena = kept;
  }
  saving.after = std::min(saving.before, endless_reserve(workload, run.cache));
}

void add_reserve_savings(const CacheTrace& trace, const Replayable& run, StackReader& stacks,
                         std::vector<Saving>& savings) {
  // A few streams are there on purpose, such as one for copies and one for NCCL.
  constexpr std::size_t fewest_streams = 4;
  const std::uint64_t reserve = run.fit.options.front().reserved_peak;
  const auto is_graph_pool = [](ArenaKey arena) { return arena.first != 0; };
  const auto is_side_stream = [](ArenaKey arena) { return arena.first == 0 && arena.second != 0; };
  savings.push_back(best_setting(trace, run, reserve, stacks));

  const std::uint32_t pools = std::ranges::max(trace.pools);
  if (pools > 1 && !trace.allocator->graph_pool_setting.empty()) {
    savings.push_back({.kind = Saving::Kind::shared_graph_pool,
                       .before = reserve,
                       .count = pools,
                       .subject = std::string(trace.allocator->graph_pool_setting)});
    merge_arenas(trace, run, is_graph_pool, stacks, savings.back());
  }
  if (const auto streams =
          static_cast<std::uint64_t>(std::ranges::count_if(run.recorded.arenas, is_side_stream));
      streams >= fewest_streams) {
    savings.push_back({.kind = Saving::Kind::reused_stream, .before = reserve, .count = streams});
    merge_arenas(trace, run, is_side_stream, stacks, savings.back());
  }
}

}  // namespace

std::vector<Saving> savings_of(const CacheTrace& trace, const Replayable& run, StackReader& stacks) {
  constexpr std::size_t most_savings = 3;
  constexpr std::uint64_t smallest_saving = 64 * mebibyte;
  if (run.fit.standing == Fit::Standing::rough) return {};
  const bool is_finished = run.fit.standing == Fit::Standing::sound;
  std::vector<Saving> savings = savings_in_use(trace, stacks, is_finished && !trace.cut_at);
  // The reserve of a run that was short of memory is not the one that the replay gives.
  if (trace.allocator != nullptr && std::ranges::none_of(trace.releases, &CacheTrace::Release::was_forced))
    add_reserve_savings(trace, run, stacks, savings);
  std::erase_if(savings, [&](const Saving& saving) {
    // A change that costs time, or that lowers only the reserve, must save more than one that is free.
    const bool is_free = !saving.lowers_reserve() && saving.kind != Saving::Kind::checkpointing;
    return saving.bytes() < std::max(saving.before / (is_free ? 20 : 10), smallest_saving);
  });
  std::ranges::stable_sort(savings, std::greater(), &Saving::bytes);
  savings.resize(std::min(savings.size(), most_savings));
  return savings;
}

}  // namespace memtally
