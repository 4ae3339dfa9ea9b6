#include "schema/ledger/account.hpp"

#include <algorithm>
#include <utility>

namespace memtally {
namespace {

Time bucket_start(Time origin, Time time, Resolution resolution) {
  return origin + ((time - origin) & ~(resolution.width_at(time - origin) - 1));
}

void plot(std::vector<Bucket>& buckets, Time start, std::uint64_t before, std::uint64_t after) {
  if (buckets.empty() || buckets.back().start != start) buckets.push_back({start, before, before, before});
  buckets.back().absorb({start, after, after, after});
}

}  // namespace

Layer layer_of(MemoryKind kind) {
  switch (kind) {
    case MemoryKind::pinned:
      return Layer::pinned;
    case MemoryKind::managed:
      return Layer::managed;
    case MemoryKind::device_static:
    case MemoryKind::managed_static:
      return Layer::statics;
    case MemoryKind::graph:
      return Layer::graphs;
    case MemoryKind::module:
      return Layer::modules;
    case MemoryKind::stream:
      return Layer::streams;
    case MemoryKind::event:
      return Layer::events;
    default:
      return Layer::allocated;
  }
}

Time Account::add(StackId stack, Amount amount, Time time) {
  return totals.last_allocation = change(stack, amount, {}, time);
}

Time Account::remove(StackId stack, Amount amount, Time time) { return change(stack, {}, amount, time); }

SiteTally& Account::changing(StackId stack) {
  SiteTally& site = sites[stack];
  site.saved = held_at_peak(site);
  site.peak_number = totals.peak_number;
  return site;
}

Time Account::change(StackId stack, Amount added, Amount removed, Time time) {
  time = totals.last_change = std::max({time, totals.last_change, origin});
  SiteTally& site = changing(stack);
  if (site.new_buckets.empty()) changed_sites.push_back(stack);

  const std::uint64_t site_before = site.live.bytes;
  const auto update = [&](auto& tally, std::vector<Bucket>& buckets, Resolution resolution) {
    const std::uint64_t before = tally.live.bytes;
    (tally.live += added) -= removed;
    tally.total += added;
    plot(buckets, bucket_start(origin, time, resolution), before, tally.live.bytes);
  };
  update(site, site.new_buckets, site_resolution);
  update(totals, new_buckets, account_resolution);
  if (work != 0) {
    if (site.first_work == 0 || site.first_work > work) site.first_work = work;
    // A level counts as a low only if it lasted while work was done. Otherwise a buffer that is freed and at
    // once allocated larger would seem to fall to 0 each time.
    const bool has_lasted = std::exchange(site.last_work, work) != work;
    const std::uint64_t start = bucket_start(site.first_work, work, work_resolution);
    if (site.new_work_buckets.empty() || site.new_work_buckets.back().start != start)
      site.new_work_buckets.push_back({{start, INT64_MAX, site_before, 0}});
    WorkBucket& work_bucket = site.new_work_buckets.back();
    work_bucket.absorb({start, has_lasted ? site_before : work_bucket.low, site.live.bytes, site.live.bytes});
    work_bucket.time = time;
  }
  high_since_mark = std::max(high_since_mark, totals.live.bytes);
  if (totals.live.bytes > totals.peak_bytes) reset_peak(time);
  return time;
}

void Account::carry(StackId stack, Amount added, Amount removed) {
  (changing(stack).live += added) -= removed;
  (totals.live += added) -= removed;
  high_since_mark = std::max(high_since_mark, totals.live.bytes);
}

void Account::resume(Time time) {
  time = totals.last_change = std::max({time, totals.last_change, origin});
  plot(new_buckets, bucket_start(origin, time, account_resolution), totals.live.bytes, totals.live.bytes);
  if (totals.live.bytes > totals.peak_bytes) reset_peak(time);
}

void Account::reset_peak(Time time) {
  totals.peak_bytes = totals.live.bytes;
  totals.peak_time = time;
  ++totals.peak_number;
}

void Account::forget_changes() {
  for (const StackId stack : changed_sites) {
    SiteTally& site = sites[stack];
    site.new_buckets.clear();
    site.new_work_buckets.clear();
  }
  changed_sites.clear();
  new_buckets.clear();
}

Account& Accounts::of(Layer layer, DeviceId device) {
  if (!is_per_gpu(layer)) device = no_device;
  const auto [entry, is_new] = all.try_emplace({layer, device});
  Account& account = entry->second;
  if (is_new) {
    account.id = static_cast<std::uint32_t>(all.size());
    account.layer = layer;
    account.device = device;
    account.origin = origin;
  }
  return account;
}

Time Accounts::take(AccountKey key, StackId stack, std::uint64_t bytes, Time time) {
  Account& account = of(key.first, key.second);
  // Static variables are reported late and by the thousand, so they do not count as work.
  if (key.first != Layer::statics) account.work = ++work;
  measurements.add(key.first, key.second, stack, {static_cast<std::int64_t>(bytes), 1});
  return account.add(stack, {bytes, 1}, time);
}

Time Accounts::give_back(AccountKey key, StackId stack, std::uint64_t bytes, Time time) {
  Account& account = of(key.first, key.second);
  // A free is no work of its own, and is placed with the next allocation or launch.
  if (key.first != Layer::statics) account.work = work + 1;
  measurements.add(key.first, key.second, stack, {static_cast<std::int64_t>(0 - bytes), -1});
  return account.remove(stack, {bytes, 1}, time);
}

void Accounts::note_lifetime(AccountKey key, StackId stack, std::uint64_t bytes, Time life, Time call_time) {
  if (life > Churn::longest_life || key.first == Layer::in_use || key.first == Layer::statics) return;
  Churn& churn = of(key.first, key.second).sites[stack].churn;
  churn.amount += {bytes, 1};
  churn.call_time += call_time;
}

}  // namespace memtally
