#include "tools/analysis/usage.hpp"

#include <algorithm>

#include "tools/analysis/growth.hpp"
#include "tools/analysis/owners.hpp"

namespace memtally {
namespace {

/// A site with fewer short-lived blocks than this costs too little time to be worth listing.
constexpr std::uint64_t min_churned_blocks = 100;

/// In the allocated layer, a site is split by library, since one Python line may both enlarge a cache and
/// make cuBLAS take a workspace.
std::string part_of(const Account& account, const Stack& stack) {
  return account.layer == Layer::allocated ? owner_of(stack) : "";
}

std::optional<Trend> trend_at(const SummaryContext& context, const Account& account, StackId stack,
                              Time first_change) {
  const SiteTally& site = account.sites.at(stack);
  const Recording& recording = context.stacks.recording();
  if (site.total.count < min_growing_blocks || account.layer == Layer::statics) return std::nullopt;
  if (context.replay)
    return trend_of(site, site.new_work_buckets, {context.replay->work, context.replay->end});
  const Time end = context.process.end;
  if (context.process.first_format >= 2)
    return trend_of(site, recording.work_timeline(account, stack), {context.process.work, end});

  // Format 1 did not count work, so time stands in for it.
  std::vector<WorkBucket> work_buckets;
  for (const Bucket& bucket : recording.site_timeline(account, stack))
    work_buckets.push_back(
        {{std::max(bucket.start, first_change) - first_change, bucket.low, bucket.high, bucket.last},
         bucket.start});
  return trend_of(site, work_buckets, {end - first_change, end});
}

std::vector<Growth> growing_in(const SummaryContext& context, const Account& account, Time first_change) {
  BySite<Growth> growing;
  for (const auto& [stack, site] : account.sites) {
    const auto trend = trend_at(context, account, stack, first_change);
    if (!trend) continue;
    const Stack frames = context.stacks.read(stack);
    Growth& growth = growing.add(frames, trend->amount, part_of(account, frames));
    growth.bytes_per_second += trend->bytes_per_second;
    growth.count_per_second += trend->bytes_per_second * static_cast<double>(trend->amount.count) /
                               static_cast<double>(std::max<std::uint64_t>(trend->amount.bytes, 1));
    growth.was_freed |= trend->was_freed;
    growth.is_estimate |= trend->is_estimate || counts_objects(account.layer);
  }
  return growing.highest_first(&Growth::bytes_per_second);
}

std::vector<ChurnSite> churn_in(const SummaryContext& context, const Account& account) {
  BySite<ChurnSite> sites;
  for (const auto& [stack, site] : account.sites) {
    if (site.churn.amount.count != 0)
      sites.add(context.stacks.read(stack), site.churn.amount).call_time += site.churn.call_time;
  }
  auto list = sites.highest_first(
      [](const ChurnSite& each) { return std::pair(each.call_time, each.site.amount.count); });
  std::erase_if(list, [](const ChurnSite& each) { return each.site.amount.count < min_churned_blocks; });
  return list;
}

std::vector<Site> peak_sites_in(const SummaryContext& context, const Account& account) {
  struct Entry {
    Site site;
  };
  BySite<Entry> at_peak;
  for (const auto& [stack, site] : account.sites) {
    if (const Amount held = account.held_at_peak(site); held.bytes != 0)
      at_peak.add(context.stacks.read(stack), held);
  }
  std::vector<Site> sites;
  for (Entry& entry : at_peak.highest_first([](const Entry& each) { return each.site.amount.bytes; }))
    sites.push_back(std::move(entry.site));
  return sites;
}

}  // namespace

Amount Usage::owned_by(const std::string& owner) const {
  Amount amount;
  for (const Site& site : peak_sites) {
    if (const auto found = site.owners.find(owner); found != site.owners.end()) amount += found->second;
  }
  return amount;
}

std::vector<Bucket> timeline_of(const SummaryContext& context, const Account& account) {
  std::vector<Bucket> timeline =
      context.replay ? account.new_buckets : context.stacks.recording().timeline(account);
  for (Bucket& bucket : timeline) bucket.start = context.process.since_start(bucket.start);
  return timeline;
}

std::vector<SiteFigures> all_sites_in(const SummaryContext& context, const Account& account) {
  BySite<SiteFigures> sites;
  for (const auto& [stack, site] : account.sites) {
    const Amount at_peak = account.held_at_peak(site);
    if (site.total.count + site.live.count + at_peak.count == 0) continue;
    const Stack frames = context.stacks.read(stack);
    SiteFigures& figures = sites.add(frames, site.total, part_of(account, frames));
    figures.at_peak += at_peak;
    figures.live += site.live;
    figures.stacks.push_back(stack);
  }
  return sites.highest_first(
      [](const SiteFigures& each) { return std::pair(each.at_peak.bytes, each.site.amount.bytes); });
}

Usage usage_of(const SummaryContext& context, const Account& account) {
  Usage usage{.peak_bytes = account.totals.peak_bytes,
              .peak_time = context.process.since_start(account.totals.peak_time),
              .last_allocation = context.process.since_start(account.totals.last_allocation),
              .total = account.totals.total,
              .live_at_end = account.totals.live,
              .timeline = timeline_of(context, account)};
  if (!has_blocks(account.layer) || usage.timeline.empty()) return usage;
  const bool has_sizes = !counts_objects(account.layer);
  if (has_sizes) usage.peak_sites = peak_sites_in(context, account);
  if (context.sites == Sites::at_peak) return usage;
  usage.growing = growing_in(context, account, context.process.identity.start + usage.timeline.front().start);
  if (has_sizes) usage.churn = churn_in(context, account);
  if (has_sizes && context.sites == Sites::all) usage.sites = all_sites_in(context, account);
  return usage;
}

}  // namespace memtally
