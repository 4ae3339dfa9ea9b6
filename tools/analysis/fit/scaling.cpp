#include "tools/analysis/fit/scaling.hpp"

#include <fmt/format.h>

#include <unordered_map>

#include "tools/analysis/frames.hpp"

namespace memtally {
namespace {

/// Files are left out, so that a copy of a script is still the same job.
std::uint64_t key_of_stack(const Stack& stack) {
  // Inductor names each file that it generates by a hash of 52 letters.
  const auto is_generated = [](const Frame& frame) {
    const std::string name = file_name(frame.file);
    return name.starts_with('c') && name.ends_with(".py") &&
           name.size() == 52 + std::string_view(".py").size();
  };
  if (std::ranges::any_of(stack, is_generated)) return SizedRun::generated_code;
  std::string text;
  for (const Frame& frame : stack)
    text += fmt::format(
        "{}:{}\n", frame.function,
        frame.line != 0 || !frame.function.empty() ? static_cast<std::uint64_t>(frame.line) : frame.offset);
  return std::hash<std::string>()(text);
}

/// Returns the largest size from 0 up for which `fits` holds, given that it holds for all below that.
template <class Fits>
std::uint64_t largest_size_where(Fits fits, std::uint64_t first_guess) {
  std::uint64_t fitting = 0;
  std::uint64_t too_large = first_guess;
  for (; fits(too_large); too_large = std::min(2 * too_large, largest_predicted_size)) {
    fitting = too_large;
    if (fitting == largest_predicted_size) return fitting;
  }
  while (too_large - fitting > 1) {
    const std::uint64_t middle = fitting + (too_large - fitting) / 2;
    (fits(middle) ? fitting : too_large) = middle;
  }
  return fitting;
}

}  // namespace

SizedRun read_sized_run(StackReader& stacks, const ProcessSummary& process, const DeviceSummary& device,
                        std::uint64_t size, const ProgressCallback& on_progress) {
  const CacheTrace trace = read_cache_trace(stacks, process, device, TracedBlock::never, on_progress);
  SizedRun sized{size, prepare_replay(trace, stacks.recording(), process, device)};
  std::unordered_map<StackId, std::uint64_t> keys;
  sized.stack_keys.reserve(trace.blocks.size());
  for (const TracedBlock& block : trace.blocks) {
    const auto [key, is_new] = keys.try_emplace(block.stack);
    if (is_new) key->second = key_of_stack(stacks.read(block.stack));
    sized.stack_keys.push_back(key->second);
    sized.roles.push_back(trace.roles.role_of(block));
    sized.is_reduction_buffer.push_back(trace.roles.origin(block.stack).is_reduction_buffer);
    if (block.end_order > trace.blocks.back().order && sized.roles.back() == Role::weights)
      sized.weights += {block.bytes, 1};
  }
  return sized;
}

Fit predicted_fit(const SizedRun& smaller, const SizedRun& larger, std::optional<std::uint64_t> size,
                  std::optional<std::uint64_t> card) {
  const Scaling scaling(smaller, larger);
  const Replayable& run = larger.run;
  const std::vector<CacheOption> options = options_to_try(run);
  Fit fit = run.fit;
  fit.options = replay_options(run, run.recorded.workload, options, card);
  if (size) {
    const Workload workload = scaling.at(*size);
    fit.predicted = {*size, requested_peak(workload), replay_options(run, workload, options, card)};
  }
  if (!card || fit.standing != Fit::Standing::sound || !run.outside_is_known) return fit;
  const std::uint64_t limit = *card - std::min(*card, fit.outside_cache);
  const std::uint64_t bound = largest_size_where(
      [&](std::uint64_t each) { return least_needed(scaling.at(each)) <= limit; }, larger.size);
  for (std::size_t i = 0; i < options.size(); ++i) {
    // A size counts only if the answer for that size alone would be yes.
    fit.options[i].largest_size = largest_size_where(
        [&](std::uint64_t each) {
          if (each > bound) return false;
          const Workload workload = scaling.at(each);
          return runs_within(workload, options[i].cache, limit) &&
                 needs_of(workload, options[i].cache).smallest_cache <= limit;
        },
        std::max<std::uint64_t>(bound, 1));
  }
  return fit;
}

}  // namespace memtally
