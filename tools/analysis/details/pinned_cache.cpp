// Compares what a cache of pinned memory held with what the program had asked it for.
#include "tools/analysis/details/details.hpp"

namespace memtally {

std::optional<PinnedCache> pinned_cache_of(StackReader& stacks, const ProcessSummary& process) {
  const Recording& recording = stacks.recording();
  const ProcessRecord& record = process.record;
  const std::map<Order, std::uint64_t> requests = recording.pinned_requests(record.key);
  if (requests.empty()) return std::nullopt;
  PinnedCache cache;
  BySite<PinnedCache::Entry> sites;
  const Order peak = recording.order_at(record.key, record.identity.start + process.pinned.peak_time);
  recording.for_each_block_live_at(record.key, {Layer::pinned, no_device}, peak, [&](const Activity& block) {
    const auto request = requests.find(block.order);
    if (request == requests.end()) return;
    const std::uint64_t asked = std::min(request->second, block.bytes);
    sites.add(stacks.read(block.stack), {block.bytes, 1}).asked_bytes += asked;
    cache.asked_bytes += asked;
    cache.held_bytes += block.bytes;
  });
  cache.sites = sites.highest_first(
      [](const PinnedCache::Entry& entry) { return entry.site.amount.bytes - entry.asked_bytes; });
  return cache;
}

}  // namespace memtally
