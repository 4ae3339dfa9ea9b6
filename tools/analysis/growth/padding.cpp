#include "tools/analysis/growth/padding.hpp"

#include <algorithm>
#include <unordered_map>

#include "schema/events/allocators.hpp"
#include "tools/simulate/workload.hpp"

namespace memtally {
namespace {

/// Padding is at most half of a large block, while most leaks gain nearly all that they hold.
bool may_be_padding(const GrowthSearch& search, const Growth& growth) {
  if (growth.kind != GrowthKind::kept_blocks || !growth.bytes_per_step) return false;
  const Time start = search.process.record.identity.start;
  const std::uint64_t steps =
      search.steps().number_at(start + growth.until) - search.steps().number_at(start + growth.since);
  return *growth.bytes_per_step * static_cast<double>(steps) <
         static_cast<double>(growth.site.amount.bytes) * 2 / 3;
}

/// A healthy stack holds the blocks of two steps at most: the old state and the new. The rows of a short run
/// are read in any case, since that takes little time.
bool may_hide_leak(const GrowthSearch& search, const Account& account) {
  constexpr std::uint64_t blocks_of_short_run = 200'000;
  const std::uint64_t steps = std::max<std::uint64_t>(search.process.step_count(), 1);
  return account.totals.total.count <= blocks_of_short_run ||
         std::ranges::any_of(account.sites, [&](const auto& entry) {
           const SiteTally& site = entry.second;
           const std::uint64_t held = std::max(site.live.count, account.held_at_peak(site).count);
           return site.total.count > held && held >= 2 * (site.total.count / steps) + min_steps;
         });
}

/// Gives a site's buckets new levels, by the rule of Account::change(). Their work and times stay.
class Relevelling {
 public:
  explicit Relevelling(SiteTally& site) : site_(site) { site_.live.bytes = site_.total.bytes = 0; }

  /// `work` need only differ whenever the process has taken a block or launched since the last change.
  void change(const HistoryStep& step, std::uint64_t bytes, std::uint64_t work, bool is_judged) {
    std::vector<WorkBucket>& buckets = site_.new_work_buckets;
    while (is_judged && opened_ < buckets.size() &&
           (opened_ == 0 || buckets[opened_ - 1].time < step.time())) {
      Bucket& next = buckets[opened_++];
      next = {next.start, INT64_MAX, site_.live.bytes, site_.live.bytes};
    }
    const std::uint64_t before = site_.live.bytes;
    site_.live.bytes = step.ends ? before - std::min(before, bytes) : before + bytes;
    if (!is_judged || opened_ == 0) return;
    if (!step.ends) site_.total.bytes += bytes;
    WorkBucket& bucket = buckets[opened_ - 1];
    const bool has_lasted = std::exchange(last_work_, work) != work;
    bucket.absorb({bucket.start, has_lasted ? before : bucket.low, site_.live.bytes, site_.live.bytes});
  }

  /// Removes the buckets that no change has reached.
  void finish() { site_.new_work_buckets.resize(opened_); }

 private:
  SiteTally& site_;
  std::size_t opened_ = 0;
  std::uint64_t last_work_ = 0;
};

}  // namespace

std::optional<Account> without_padding(const GrowthSearch& search, const Account& account,
                                       std::span<const Growth> growing) {
  const ProcessSummary& process = search.process;
  if (account.layer != Layer::in_use || process.record.detail_until) return std::nullopt;
  const auto allocator = std::ranges::find_if(known_allocators(), [&](const AllocatorTraits& each) {
    return each.block_rounding != 0 && process.device(account.device)->has_pool(each);
  });
  if (allocator == known_allocators().end()) return std::nullopt;
  // Only an arena pads by enough to hide a leak.
  const bool may_hide = allocator->cache_kind == CacheKind::arena && may_hide_leak(search, account);
  if (!may_hide &&
      std::ranges::none_of(growing, [&](const Growth& growth) { return may_be_padding(search, growth); }))
    return std::nullopt;

  Account unpadded = account;
  std::unordered_map<StackId, Relevelling> sites;
  search.for_each_timeline(account, [&](StackId stack, std::span<const WorkBucket> timeline) {
    const auto site = unpadded.sites.find(stack);
    if (site == unpadded.sites.end()) return;
    site->second.new_work_buckets.assign(timeline.begin(), timeline.end());
    sites.emplace(stack, site->second);
  });
  std::uint64_t work = 1;
  bool has_padding = false;
  search.recording().for_each_step(
      process.record.key, HistoryScope::everything, [&](const HistoryStep& step) {
        const Activity& activity = step.activity;
        const Time time = process.since_start(step.time());
        if (process.window && time > process.window->to) return false;
        const bool is_own = activity.type == Activity::Type::block &&
                            activity.account() == AccountKey{account.layer, account.device};
        if (const auto site = is_own ? sites.find(activity.stack) : sites.end(); site != sites.end()) {
          const std::uint64_t bytes = std::min(
              activity.bytes, round_up(activity.bytes - activity.padding_bytes(), allocator->block_rounding));
          has_padding |= bytes != activity.bytes;
          site->second.change(step, bytes, work,
                              !process.window || touches(process.window->parts, time, time));
        }
        if (!step.ends && activity.type != Activity::Type::range) ++work;
        return true;
      });
  for (auto& entry : sites) entry.second.finish();
  return has_padding ? std::optional(std::move(unpadded)) : std::nullopt;
}

}  // namespace memtally
