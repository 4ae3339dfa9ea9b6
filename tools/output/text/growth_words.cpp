#include "tools/output/text/growth_words.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "schema/base/text.hpp"
#include "tools/analysis/frames.hpp"
#include "tools/analysis/location.hpp"
#include "tools/analysis/roles/origin.hpp"
#include "tools/output/text/units.hpp"

namespace memtally {
namespace {

std::string rounded_bytes(double bytes) {
  return human_bytes(static_cast<std::uint64_t>(std::clamp(std::round(bytes), 0.0, largest_safe_amount)));
}

/// The number of steps for which a pace is given. It is more than 1 where a step adds less than a byte.
std::uint64_t steps_of_pace(const Growth& growth) {
  constexpr std::uint64_t most_steps = 1'000'000'000;
  const double bytes = growth.bytes_per_step.value_or(0);
  std::uint64_t steps = 1;
  while (bytes > 0 && bytes * static_cast<double>(steps) < 1 && steps < most_steps) steps *= 1000;
  return steps;
}

std::string bytes_of_pace(const Growth& growth) {
  return (growth.steps_are_estimated ? "about " : "") +
         rounded_bytes(growth.bytes_per_step.value_or(0) * static_cast<double>(steps_of_pace(growth)));
}

std::string period_of_pace(const Growth& growth) {
  const std::uint64_t steps = steps_of_pace(growth);
  return steps == 1 ? "a step" : fmt::format("in {} steps", grouped(steps));
}

std::string line_of(const Growth& growth) {
  const Attribution attribution = attribution_of(growth.site.stack);
  if (growth.site.stack.empty()) return "the program";
  if (attribution.frames.empty()) {
    // An activity such as "backward pass, in MmBackward0" needs its second comma within a sentence.
    const std::string& activity = attribution.activity;
    return printable((activity.starts_with("backward") ? "the " : "") + activity +
                     (activity.find(", ") != std::string::npos ? "," : ""));
  }
  const Frame& frame = attribution.frames.front();
  const Frame& innermost = growth.site.stack.front();
  return printable(
      (frame.file.empty() ? describe(frame) : fmt::format("{}:{}", file_name(frame.file), frame.line)) +
      (innermost.is_label() ? ", for " + innermost.function + "," : ""));
}

std::string span_of(const Growth& growth) {
  if (!growth.since_step) return "since " + human_duration(growth.since);
  const std::string since =
      fmt::format("{}step {}", growth.since_is_rough ? "about " : "", grouped(*growth.since_step));
  return growth.until_step ? fmt::format("from {} to step {}", since, grouped(*growth.until_step))
                           : "since " + since;
}

std::string pace_of(const Growth& growth) {
  if (growth.bytes_per_second <= 0)
    return growth.bytes_per_step ? fmt::format("{:.3g} a step", growth.count_per_step)
                                 : fmt::format("{:.1f} a second", growth.count_per_second);
  return growth.bytes_per_step ? bytes_of_pace(growth) + " " + period_of_pace(growth)
                               : human_rate(growth.bytes_per_second);
}

std::string holders_of(const Growth& growth) {
  return growth.holder_count != 0 ? counted(growth.holder_count, growth.holder) : growth.holder + "s";
}

const AllocatorTraits* cache_on(const DeviceSummary* device) {
  const auto all = known_allocators();
  const auto found = std::ranges::find_if(all, [&](const AllocatorTraits& allocator) {
    return allocator.caches && device != nullptr && device->has_pool(allocator);
  });
  return found != all.end() ? &*found : nullptr;
}

std::string cure_for_kept_blocks(const Finding& finding) {
  if (finding.layer == Layer::imported)
    return "Close each mapping once it has been used. Until then its owner cannot get the memory back.";
  if (finding.device != nullptr && !finding.device->shared.empty() &&
      2 * finding.device->shared.front().amount.bytes > finding.amount.bytes) {
    return fmt::format(
        "This memory is held by an IPC mapping in pid {}. Have that process drop what it has received.",
        finding.device->shared.front().pid);
  }
  const auto concatenates = [](const Growth::Member& member) { return origin_of(member.stack).concatenates; };
  if (finding.layer == Layer::in_use && finding.growth->count_per_step < 1 &&
      std::ranges::all_of(finding.growth->members, concatenates))
    return "It is extended by concatenation, as a key-value cache is for each token. Make sure that its "
           "length has a limit.";
  for (const AllocatorTraits& allocator : known_allocators()) {
    if (finding.layer == Layer::in_use && finding.device != nullptr && finding.device->has_pool(allocator) &&
        !allocator.hint_for_kept_blocks.empty())
      return std::string(allocator.hint_for_kept_blocks) + ".";
  }
  return "Free each block once it has been used, on every path, or allocate one and reuse it.";
}

}  // namespace

std::string growth_in_steps(const Growth& growth) {
  return growth.bytes_per_step ? pace_of(growth) + ", " + span_of(growth) : "";
}

std::string growth_claim(const Growth& growth) {
  const std::string line = line_of(growth);
  const std::string pace = pace_of(growth) + ", " + span_of(growth);
  const std::string bytes = human_bytes(growth.site.amount.bytes);
  switch (growth.kind) {
    case GrowthKind::kept_blocks: {
      if (!growth.bytes_per_step) return fmt::format("{} keeps more and more memory: {}", line, pace);
      // Blocks that are kept on only a few steps have an average.
      const bool is_every_step = growth.count_per_step > 0.9;
      return fmt::format(
          "{} {} {} more {}, {}", line, growth.until_step ? "kept" : "keeps", bytes_of_pace(growth),
          is_every_step ? "in every step" : period_of_pace(growth) + " on average", span_of(growth));
    }
    case GrowthKind::larger_requests:
      return fmt::format("{} asks for a larger block each time, which raises its peak by {}", line, pace);
    case GrowthKind::outgrown_segments:
      return fmt::format(
          "{} asks for a little more each time than any cached segment holds, which has left {} idle, {}",
          line, bytes, span_of(growth));
    case GrowthKind::tied_to_streams:
      return fmt::format("{} has left {} cached under {}: {}", line, bytes, holders_of(growth), pace);
    case GrowthKind::waiting_frees:
      return fmt::format("{} has {} of freed blocks that wait for another stream: {}", line, bytes, pace);
    case GrowthKind::private_pools:
      return fmt::format("{} has taken {} in {} of CUDA graphs: {}", line, bytes, holders_of(growth), pace);
    case GrowthKind::pinned_segments:
      return fmt::format("{} has left {} idle in pieces that no request fits: {}", line, bytes, pace);
    case GrowthKind::objects:
      return fmt::format("{} has created {} that it {}{}: {}", line, holders_of(growth),
                         growth.was_freed ? "destroys only at the end" : "never destroys",
                         growth.site.amount.bytes != 0
                             ? ", which hold " + std::string(growth.is_estimate ? "about " : "") + bytes
                             : "",
                         pace);
    case GrowthKind::unexplained:
      break;
  }
  return fmt::format("{} has gained {} for no reason that the recording shows: {}",
                     growth.layer == Layer::footprint ? "the footprint" : "the cache", bytes, pace);
}

std::string growth_pile(const Growth& growth, Amount amount) {
  std::string bytes = (growth.is_estimate ? "about " : "") + human_bytes(amount.bytes);
  if (counts_objects(growth.layer) && growth.holder_count != 0)
    return counted(amount.count, growth.holder) + (amount.bytes != 0 ? " of " + bytes : "");
  if (!growth.holder.empty())
    return fmt::format("{} {} {}", bytes, growth.kind == GrowthKind::tied_to_streams ? "under" : "in",
                       holders_of(growth));
  if (growth.layer == Layer::footprint) return bytes;
  // The old block may still be live when the larger one is taken.
  if (growth.kind == GrowthKind::larger_requests) return bytes + " at a time";
  if (growth.kind == GrowthKind::kept_blocks) return bytes + " in " + counted(amount.count, "block");
  return bytes + " idle in " + counted(amount.count, "segment");
}

std::string growth_cure(const Finding& finding) {
  const AllocatorTraits* cache = cache_on(finding.device);
  const std::string setting = cache != nullptr && !cache->fragmentation_setting.empty()
                                  ? fmt::format(" Or try {}.", cache->fragmentation_setting)
                                  : "";
  switch (finding.growth->kind) {
    case GrowthKind::kept_blocks:
      return cure_for_kept_blocks(finding);
    case GrowthKind::larger_requests:
      return "Its input grows from step to step. Bound it, or work on it in pieces.";
    case GrowthKind::outgrown_segments:
      return "Allocate the largest size once, or round sizes up to a few." + setting;
    case GrowthKind::tied_to_streams:
      return "Memory that is cached under one stream serves no other. Reuse a stream, or a few.";
    case GrowthKind::waiting_frees:
      return "A block that record_stream marked is reused only when that stream has caught up. Wait for it "
             "now and then.";
    case GrowthKind::private_pools:
      return fmt::format("Share one pool among the graphs{}, and capture the largest shape first.",
                         cache != nullptr && !cache->graph_pool_setting.empty()
                             ? ", with " + std::string(cache->graph_pool_setting)
                             : "");
    case GrowthKind::pinned_segments:
      if (finding.layer == Layer::footprint) return "Try cudaMemPoolTrimTo, or a lower release threshold.";
      return "Allocate the blocks that stay before those that come and go." + setting;
    case GrowthKind::objects:
      return fmt::format("Destroy each {} once it has been used, or create one and reuse it.{}",
                         finding.growth->holder,
                         finding.stack->empty() && !finding.process->counts_streams()
                             ? " Record again with this release to get the line."
                             : "");
    case GrowthKind::unexplained:
      break;
  }
  return "Look for calls that create something on the GPU in each step, such as texture objects, memory "
         "pools or graphics resources.";
}

}  // namespace memtally
