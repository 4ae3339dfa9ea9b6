#include "schema/account.hpp"

#include <algorithm>
#include <bit>

namespace memtally {
namespace {

struct Resolution {
  unsigned narrowest;  ///< Buckets are at least 2^narrowest nanoseconds wide...
  unsigned precision;  ///< ...and there are 2^precision of them each time that the run doubles in length.
};

constexpr Resolution account_resolution{.narrowest = 14, .precision = 9};
constexpr Resolution site_resolution{.narrowest = 20, .precision = 6};

Time bucket_start(Time origin, Time time, Resolution resolution) {
  const std::uint64_t elapsed = time - origin;
  const auto digits = static_cast<unsigned>(std::bit_width(elapsed >> (resolution.precision + 1)));
  const unsigned shift = std::max(digits, resolution.narrowest);
  return origin + (elapsed >> shift << shift);
}

void plot(std::vector<Bucket>& buckets, Time start, std::uint64_t before, std::uint64_t after) {
  if (buckets.empty() || buckets.back().start != start) buckets.push_back({start, before, before, before});
  Bucket& bucket = buckets.back();
  bucket.low = std::min(bucket.low, after);
  bucket.high = std::max(bucket.high, after);
  bucket.last = after;
}

}  // namespace

Time Account::add(StackId stack, Amount amount, Time time) {
  return totals.last_allocation = change(stack, amount, {}, time);
}

Time Account::remove(StackId stack, Amount amount, Time time) { return change(stack, {}, amount, time); }

Time Account::change(StackId stack, Amount added, Amount removed, Time time) {
  time = totals.last_change = std::max({time, totals.last_change, origin});

  SiteTally& site = sites[stack];
  site.saved = held_at_peak(site);
  site.peak_number = totals.peak_number;
  if (site.new_buckets.empty()) changed_sites.push_back(stack);

  const auto book = [&](auto& tally, std::vector<Bucket>& buckets, Resolution resolution) {
    const std::uint64_t before = tally.live.bytes;
    (tally.live += added) -= removed;
    tally.total += added;
    plot(buckets, bucket_start(origin, time, resolution), before, tally.live.bytes);
  };
  book(site, site.new_buckets, site_resolution);
  book(totals, new_buckets, account_resolution);
  high_since_mark = std::max(high_since_mark, totals.live.bytes);

  if (totals.live.bytes > totals.peak_bytes) {
    totals.peak_bytes = totals.live.bytes;
    totals.peak_time = time;
    ++totals.peak_number;
  }
  return time;
}

void Account::forget_changes() {
  for (const StackId stack : changed_sites) sites[stack].new_buckets.clear();
  changed_sites.clear();
  new_buckets.clear();
}

Account& Accounts::of(Layer layer, DeviceId device) {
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

}  // namespace memtally
