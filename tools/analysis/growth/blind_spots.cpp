#include "tools/analysis/growth/blind_spots.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "tools/analysis/growth/replacement.hpp"
#include "tools/analysis/growth/trend.hpp"

namespace memtally {
namespace {

/// A run in which nothing repeats can still be judged by its work, if it made this many allocations and
/// launches.
constexpr std::uint64_t least_work_without_steps = 200;

std::string why_too_short(const ProcessSummary& process, std::uint64_t work) {
  const std::uint64_t steps = process.step_count();
  if (steps >= min_steps) return "";
  const char* what = process.window ? "window" : "run";
  if (steps != 0)
    return fmt::format("the {} is too short: it has {} step{}, and a trend takes {}", what, steps,
                       steps == 1 ? "" : "s", min_steps);
  if (process.steps.has_set_up())
    return fmt::format("the {} is too short: it only loads or makes one pass, and a trend takes {} steps",
                       what, min_steps);
  return work < least_work_without_steps
             ? fmt::format("the {} is too short: no step repeats in it, and a trend takes {}", what,
                           min_steps)
             : "";
}

/// By default XLA takes a few large blocks, its arena, and keeps them. With its platform allocator it takes a
/// block for each array instead, so that it has many blocks, and frees most of those that it takes.
bool has_arena(const DeviceSummary& device, std::uint64_t held) {
  constexpr std::uint64_t few_blocks = 8;
  std::uint64_t at_peak = 0;
  for (const Site& site : device.allocated.peak_sites) at_peak += site.amount.count;
  return held < few_blocks || device.allocated.total.count <= 2 * at_peak;
}

std::string why_blocks_are_unseen(const AllocatorTraits& allocator, const ProcessSummary& process) {
  if (allocator.cache_kind != CacheKind::arena)
    return fmt::format("the blocks within the cache of {} cannot be seen", allocator.pool_name);
  if (!process.counts_streams())
    return fmt::format("the arrays within {} cannot be seen. To see them, record with this release",
                       allocator.owner);
  return fmt::format(
      "the arrays within {} cannot be seen, since memtally does not know the layout of this {}'s allocator",
      allocator.owner, allocator.pool_name);
}

/// An arena doubles each time that it is full, which is too seldom to show a trend.
bool host_arena_keeps_doubling(const ProcessSummary& process, const AllocatorTraits& allocator) {
  constexpr std::size_t fewest_steps = 3;
  const Usage& pinned = process.pinned;
  if (2 * pinned.owned_by(std::string(allocator.owner)).bytes <= pinned.peak_bytes) return false;
  std::set<std::uint64_t> steps;
  std::uint64_t highest = 0;
  for (const Bucket& bucket : pinned.timeline) {
    const std::uint64_t step = process.steps.number_at(process.record.identity.start + bucket.start);
    if (bucket.high > highest && step > 1) steps.insert(step);
    highest = std::max(highest, bucket.high);
  }
  return steps.size() >= fewest_steps && 3 * *steps.rbegin() > process.steps.count();
}

}  // namespace

bool has_unseen_blocks(const DeviceSummary& device, const AllocatorTraits& allocator) {
  // An allocator that refused its very first request was followed, and has handed out nothing.
  const auto is_its_refusal = [&](const Failure& failure) {
    return failure.record.name == allocator.pool_name;
  };
  if (std::ranges::any_of(device.failures, is_its_refusal)) return false;
  const std::uint64_t held = device.allocated.owned_by(std::string(allocator.owner)).count;
  return !device.has_pool(allocator) && held != 0 &&
         (allocator.cache_kind != CacheKind::arena || has_arena(device, held));
}

std::vector<std::string> blind_spots_of(const ProcessSummary& process, std::uint64_t work) {
  if (process.is_launcher()) return {};
  std::vector<std::string> spots;
  const auto add_if_on_a_gpu = [&](auto is_so, std::string sentence) {
    if (std::ranges::any_of(process.devices, is_so)) spots.push_back(std::move(sentence));
  };
  if (std::string why = why_too_short(process, work); !why.empty()) spots.push_back(std::move(why));
  if (still_replaces_blocks(process))
    spots.emplace_back(
        "blocks from before the attach were still being freed, so new ones may only be taking their place. A "
        "longer recording would tell");
  for (const AllocatorTraits& allocator : known_allocators()) {
    if (allocator.owner.empty()) continue;
    add_if_on_a_gpu([&](const DeviceSummary& device) { return has_unseen_blocks(device, allocator); },
                    why_blocks_are_unseen(allocator, process));
    if (allocator.cache_kind == CacheKind::arena && host_arena_keeps_doubling(process, allocator))
      spots.push_back(fmt::format(
          "{} of pinned host memory was enlarged again and again, and the arrays within it are not followed",
          allocator.owner));
  }
  const std::string& tool = process.record.identity.made_by;
  if (!tool.empty()) {
    spots.push_back(
        tool == made_by_pytorch
            ? "a snapshot shows nothing outside PyTorch's cache. To see that, record with memtally run"
            : "a file of " + tool +
                  " shows neither the blocks within a pool nor the driver's own memory. To see those, record "
                  "with memtally run");
  } else {
    add_if_on_a_gpu(
        [](const DeviceSummary& device) { return device.record.source == SampleSource::device; },
        "NVML does not show this process, so memory that the driver takes between calls cannot be seen");
  }
  return spots;
}

}  // namespace memtally
