#include "tools/analysis/growth/bounded.hpp"

#include <algorithm>

#include "tools/analysis/frames.hpp"
#include "tools/analysis/library_calls.hpp"

namespace memtally {

bool is_bounded(const GrowthSearch& search, const Account& account, StackId stack) {
  if (!counts_objects(account.layer)) return false;
  const Stack& frames = search.summary.stacks.read(stack);
  return std::ranges::any_of(frames, compiles_model) ||
         (account.layer == Layer::modules && !library_call_of(frames).name.empty());
}

std::size_t fewest_rises_for(const GrowthSearch& search, const Account& account, StackId stack) {
  constexpr std::size_t rises_of_a_cache = 16;
  const bool is_cached = account.layer == Layer::pinned &&
                         std::ranges::any_of(search.summary.stacks.read(stack), [](const Frame& frame) {
                           return frame.function.find("CachingHostAllocator") != std::string::npos;
                         });
  return is_cached ? rises_of_a_cache : min_rises;
}

bool grows_with_one_text(const GrowthSearch& search, const Account& account, StackId stack,
                         const Trend& trend) {
  const auto generates = [](const Frame& frame) {
    return frame.function == "generate" && frame.file.ends_with("/transformers/generation/utils.py");
  };
  if (account.layer != Layer::in_use || search.ends.front().of == RunEnd::Of::refusal ||
      std::ranges::none_of(search.summary.stacks.read(stack), generates))
    return false;
  // If the program keeps the results of many calls, the early ones are still there at the end.
  const Time middle = trend.since + (trend.until - trend.since) / 2;
  const std::int64_t process = search.summary.process.key;
  bool keeps_early_blocks = false;
  search.recording().for_each_block_live_at(
      process, {account.layer, account.device}, search.recording().order_at(process, trend.until),
      [&](const Activity& block) { keeps_early_blocks |= block.stack == stack && block.start < middle; });
  return !keeps_early_blocks;
}

}  // namespace memtally
