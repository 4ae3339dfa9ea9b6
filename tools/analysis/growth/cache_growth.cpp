// Reads how a cache's segments were used at the end of its growth, and has idle_reserve.cpp judge that.
#include "tools/analysis/growth/cache_growth.hpp"

#include <algorithm>

#include "schema/ledger/spans.hpp"
#include "tools/analysis/growth/blame.hpp"
#include "tools/analysis/growth/idle_reserve.hpp"

namespace memtally {
namespace {

/// A cache's rounding alone leaves a few segments of 20 MiB idle.
constexpr std::uint64_t least_idle_bytes = std::uint64_t{64} << 20U;
/// PyTorch hands out 32 streams in turn, so a stream for each request makes its reserve level off. That is
/// reported all the same, from this many streams on.
constexpr std::uint64_t many_streams = 16;

struct PlacedSegment {
  Activity block;
  GrownSegment use;
};

std::uint64_t size_of(const PlacedSegment& segment) { return segment.block.bytes; }

/// Formats 1 and 2 did not record a block's stream. It is taken to be that of the thread's next launch. If
/// the thread instantiated a graph before it launched anything, the block was taken in that graph's capture.
SegmentRequest guess_request(const GrowthSearch& search, const Activity& segment) {
  constexpr Order reach = 2000;
  SegmentRequest request{segment.bytes, segment.stack};
  bool has_block = false;
  search.recording().for_each_start(search.summary.process.key, segment.order, [&](const Activity& next) {
    if (next.thread != segment.thread) return next.order < segment.order + reach;
    if (next.type == Activity::Type::launch) request.stream = next.stream;
    if (next.layer == Layer::graphs && next.type == Activity::Type::block)
      request.capture = static_cast<std::uint32_t>(next.order);
    if (next.layer == Layer::in_use && !std::exchange(has_block, true)) request = {next.bytes, next.stack};
    return request.stream == 0 && request.capture == 0 && next.order < segment.order + reach;
  });
  return request;
}

std::vector<GrownSegment> segments_grown_in(const GrowthSearch& search, const DeviceSummary& device,
                                            const Trend& trend) {
  // Guessing reads rows for each segment, so only the largest ones get a guess.
  constexpr std::size_t max_guesses = 1000;
  const ProcessRecord& process = search.summary.process;
  const Recording& recording = search.recording();
  const Order end =
      recording.order_at(process.key, trend.has_stopped ? trend.until : search.ends.front().time);
  const std::map<Order, SegmentRequest> requests = recording.segment_requests(process.key);
  std::vector<Activity> blocks;
  recording.for_each_block_live_at(
      process.key, {Layer::allocated, device.record.id}, end, [&](const Activity& block) {
        const bool is_segment = process.first_format >= 3
                                    ? requests.contains(block.order)
                                    : device.feeds_cache(search.summary.stacks.read(block.stack));
        if (is_segment && block.start >= trend.after) blocks.push_back(block);
      });
  if (process.first_format < 3 && blocks.size() > max_guesses) {
    std::ranges::stable_sort(blocks, std::greater(), &Activity::bytes);
    blocks.resize(max_guesses);
  }
  std::map<std::uint64_t, PlacedSegment> by_address;
  for (const Activity& block : blocks)
    by_address[block.address] = {
        block,
        {block.bytes, process.first_format >= 3 ? requests.at(block.order) : guess_request(search, block)}};
  if (by_address.empty()) return {};

  recording.for_each_block_live_at(
      process.key, {Layer::in_use, device.record.id}, end, [&](const Activity& block) {
        const std::uint64_t block_end = end_of(block.address, block.bytes);
        for (auto each = first_reaching(by_address, block.address);
             each != by_address.end() && each->first < block_end; ++each) {
          GrownSegment& use = each->second.use;
          use.live[block.stack] +=
              std::min(block_end, end_of(each->first, use.bytes)) - std::max(block.address, each->first);
          use.serves_later_capture |=
              block.capture != 0 && use.request.capture != 0 && block.capture != use.request.capture;
        }
      });
  std::ranges::sort(blocks, {}, &Activity::order);
  std::vector<GrownSegment> segments;
  segments.reserve(blocks.size());
  for (const Activity& block : blocks) segments.push_back(by_address[block.address].use);
  return segments;
}

/// Blames the line whose requests left the most idle.
void add_blame(const GrowthSearch& search, const IdleCause& cause, Growth& growth) {
  std::map<SharedFrame, std::vector<Growth::Member>> by_line;
  std::map<SharedFrame, std::uint64_t> bytes;
  for (const auto& [id, amount] : cause.idle_by_stack) {
    const Stack stack = search.summary.stacks.read(id);
    const Stack frames = attribution_of(stack).frames;
    const SharedFrame line = frames.empty() ? site_key(stack).front() : frames.front();
    by_line[line].push_back({stack, amount});
    bytes[line] += amount.bytes;
  }
  const SharedFrame line =
      std::ranges::max_element(bytes, {}, [](const auto& entry) { return entry.second; })->first;
  growth.members = std::move(by_line[line]);
  blame_line(growth, line);
  growth.members = {{growth.site.stack, growth.site.amount, 1}};
}

/// Returns whether the stacks that left much of the idle memory went on asking for more than ever before.
/// Requests of random size also outgrow a few segments, but they soon stop setting records, and the reserve
/// then levels off.
bool requests_keep_rising(const GrowthSearch& search, const Account& in_use, const IdleCause& cause) {
  std::uint64_t idle = 0;
  for (const auto& entry : cause.idle_by_stack) idle += entry.second.bytes;
  std::uint64_t idle_of_rising = 0;
  search.for_each_timeline(in_use, [&](StackId stack, std::span<const WorkBucket> timeline) {
    const auto blamed = cause.idle_by_stack.find(stack);
    if (blamed == cause.idle_by_stack.end()) return;
    std::vector<Climb> ceilings;
    ceilings.reserve(search.ends.size());
    for (const RunEnd& end : search.ends) ceilings.push_back(ceiling_of(timeline, end));
    if (search.trend_of(ceilings)) idle_of_rising += blamed->second.bytes;
  });
  // A library may pick other kernels as the sizes rise, and each of those stacks sees only a part of the
  // rise.
  return 3 * idle_of_rising >= idle;
}

std::optional<Trend> trend_until_level(const GrowthSearch& search, Climb reserve) {
  if (reserve.rises.size() < many_streams) return std::nullopt;
  reserve.sort();
  auto trend = trend_of(reserve, {reserve.rises.back().work, reserve.rises.back().time}, search.steps());
  if (trend) trend->has_stopped = true;
  return trend;
}

}  // namespace

std::optional<Growth> growth_of_cache(const GrowthSearch& search, const DeviceSummary& device,
                                      const Account& in_use, std::span<const Climb> reserve) {
  if (reserve.empty() || !device.in_use) return std::nullopt;
  // The blocks needed as much as their peak, so only the reserve beyond that is idle for no good reason.
  const std::uint64_t reserved = std::ranges::max(reserve, {}, &Climb::bytes).bytes();
  const std::uint64_t excess = reserved - std::min(reserved, device.in_use->peak_bytes);
  if (excess < least_idle_bytes) return std::nullopt;
  std::optional<Trend> trend = search.trend_of(reserve);
  const bool has_levelled_off = !trend;
  if (has_levelled_off && excess > reserved / 2) trend = trend_until_level(search, reserve.front());
  if (!trend || 3 * excess < trend->bytes) return std::nullopt;

  const std::vector<GrownSegment> segments = segments_grown_in(search, device, *trend);
  if (segments.empty()) return std::nullopt;
  const IdleCause cause =
      cause_of_idle(segments, device.streams.total.count != 0 || !search.process.counts_streams());
  if (has_levelled_off && (cause.kind != GrowthKind::tied_to_streams || cause.holders < many_streams))
    return std::nullopt;
  if (cause.kind == GrowthKind::outgrown_segments && !requests_keep_rising(search, in_use, cause))
    return std::nullopt;

  Growth growth = search.growth_from(*trend, {Layer::allocated, device.record.id}, cause.kind);
  std::uint64_t taken = 0;
  for (const GrownSegment& segment : segments) {
    growth.site.amount += {segment.idle_bytes(), 1};
    taken += segment.bytes;
  }
  if (3 * growth.site.amount.bytes < taken) return std::nullopt;
  // A segment for each stream or graph is the waste, whether or not a block lies in it just now.
  if (cause.holders != 0) growth.site.amount.bytes = taken;
  if (cause.kind == GrowthKind::pinned_segments)
    growth.scale_rates(static_cast<double>(growth.site.amount.bytes) / static_cast<double>(taken));
  growth.holder = cause.kind == GrowthKind::private_pools     ? "private pool"
                  : cause.kind == GrowthKind::tied_to_streams ? "stream"
                                                              : "";
  growth.holder_count = cause.holders;
  growth.count_per_second = growth.bytes_per_second * static_cast<double>(segments.size()) /
                            static_cast<double>(std::max<std::uint64_t>(growth.site.amount.bytes, 1));
  add_blame(search, cause, growth);
  return growth;
}

}  // namespace memtally
