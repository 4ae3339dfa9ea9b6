#include "tools/analysis/fit/placement.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "tools/simulate/workload.hpp"

namespace memtally {
namespace {

/// Gives a home to each block in mapped memory. An expandable segment grows upwards from its first block, and
/// the next one lies farther away than the card is large. The homes are numbered from `first`, and their end
/// is returned.
std::size_t add_mapped_homes(const std::vector<TracedBlock>& blocks, std::vector<std::size_t>& homes,
                             std::size_t first) {
  constexpr std::uint64_t largest_page = 20 * mebibyte;
  struct Range {
    std::uint64_t end = 0;
    std::size_t home = 0;
  };
  std::map<std::uint64_t, Range, std::greater<>> ranges;
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    if (homes[i] != no_home) continue;
    const TracedBlock& block = blocks[i];
    auto range = ranges.lower_bound(block.address);
    if (range == ranges.end() || block.address > range->second.end + largest_page)
      range = ranges.emplace(block.address, Range{0, first + ranges.size()}).first;
    range->second.end = std::max(range->second.end, block.address + block.bytes);
    homes[i] = range->second.home;
  }
  return first + ranges.size();
}

}  // namespace

std::vector<std::size_t> homes_of(const std::vector<TracedBlock>& blocks,
                                  const std::vector<DriverBlockRecord>& driver_blocks) {
  std::vector<std::size_t> homes;
  homes.reserve(blocks.size());
  std::map<std::uint64_t, std::size_t, std::greater<>> by_address;
  std::size_t next = 0;
  for (const TracedBlock& block : blocks) {
    for (; next < driver_blocks.size() && driver_blocks[next].order < block.order; ++next) {
      const DriverBlockRecord& fresh = driver_blocks[next];
      if (fresh.pool != 0 || fresh.is_mapped || fresh.bytes == 0) continue;
      // Whatever began within its range has been freed.
      by_address.erase(by_address.lower_bound(fresh.address + std::min(fresh.bytes - 1, ~fresh.address)),
                       by_address.upper_bound(fresh.address));
      by_address[fresh.address] = next;
    }
    const auto below = by_address.lower_bound(block.address);
    const DriverBlockRecord* home = below != by_address.end() ? &driver_blocks[below->second] : nullptr;
    const bool lies_in_it = home != nullptr && block.address - home->address < home->bytes &&
                            (home->end_order == 0 || home->end_order > block.order);
    homes.push_back(lies_in_it ? below->second : no_home);
  }
  return homes;
}

GraphPools find_graph_pools(const std::vector<TracedBlock>& blocks,
                            const std::vector<DriverBlockRecord>& segments) {
  GraphPools pools{std::vector<std::uint32_t>(blocks.size()), std::vector<std::uint32_t>(segments.size())};
  if (std::ranges::all_of(blocks, [](const TracedBlock& block) { return block.capture == 0; })) return pools;

  std::vector<std::size_t> homes = homes_of(blocks, segments);
  // These are disjoint sets of homes, each of which points towards the first of its set.
  std::vector<std::size_t> leaders(add_mapped_homes(blocks, homes, segments.size()));
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader_of = [&](std::size_t home) {
    while (leaders[home] != home) home = leaders[home] = leaders[leaders[home]];
    return home;
  };
  std::map<std::uint32_t, std::size_t> home_by_capture;
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    if (blocks[i].capture == 0) continue;
    const std::size_t one = leader_of(home_by_capture.try_emplace(blocks[i].capture, homes[i]).first->second);
    const std::size_t other = leader_of(homes[i]);
    leaders[std::max(one, other)] = std::min(one, other);
  }
  std::vector<std::uint32_t> numbers(leaders.size());
  std::uint32_t count = 0;
  for (const auto& [capture, home] : home_by_capture) {
    if (numbers[leader_of(home)] == 0) numbers[leader_of(home)] = ++count;
  }
  for (std::size_t i = 0; i < blocks.size(); ++i) pools.of_blocks[i] = numbers[leader_of(homes[i])];
  for (std::size_t i = 0; i < segments.size(); ++i) {
    // A mapped page belongs to the pool of the block that it was taken for, which is the next one.
    const auto next = std::ranges::upper_bound(blocks, segments[i].order, {}, &TracedBlock::order);
    if (!segments[i].is_mapped) {
      pools.of_segments[i] = numbers[leader_of(i)];
    } else if (next != blocks.end()) {
      pools.of_segments[i] = pools.of_blocks[static_cast<std::size_t>(next - blocks.begin())];
    }
  }
  return pools;
}

}  // namespace memtally
