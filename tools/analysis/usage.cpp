#include "tools/analysis/usage.hpp"

#include <algorithm>

namespace memtally {
namespace {

/// A site with fewer short-lived blocks than this costs too little time to be worth listing.
constexpr std::uint64_t min_churned_blocks = 100;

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
  std::map<StackId, Amount> at_peak;
  for (const auto& [stack, site] : account.sites) {
    if (const Amount held = account.held_at_peak(site); held.bytes != 0) at_peak[stack] = held;
  }
  return sites_of(context.stacks, at_peak);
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
    SiteFigures& figures = sites.add(context.stacks.read(stack), site.total);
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
  if (has_sizes) usage.churn = churn_in(context, account);
  if (has_sizes && context.sites == Sites::all) usage.sites = all_sites_in(context, account);
  return usage;
}

}  // namespace memtally
