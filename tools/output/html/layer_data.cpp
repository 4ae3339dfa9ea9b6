#include "tools/output/html/layer_data.hpp"

#include "tools/output/html/site_names.hpp"

namespace memtally {
namespace {

/// Encodes each snapshot by the sites that differ from the one before. All sites from index `listed` on are
/// summed into one.
Json encode_snapshots(const std::vector<SiteSnapshot>& snapshots, std::size_t listed, std::size_t& shares) {
  constexpr std::size_t shares_per_header = 3;
  Json list = Json::array();
  std::vector<std::uint64_t> before(listed + 1);
  shares = 0;
  for (const SiteSnapshot& snapshot : snapshots) {
    std::vector<std::uint64_t> now(listed + 1);
    for (std::size_t i = 0; i < snapshot.sites.size(); ++i) now[std::min(i, listed)] += snapshot.sites[i];
    Json changes = Json::array();
    for (std::size_t i = 0; i < now.size(); ++i) {
      if (now[i] != before[i]) changes.insert(changes.end(), {i, now[i]});
    }
    shares += changes.size() / 2 + shares_per_header;
    list.push_back({snapshot.from, snapshot.fullest.time, snapshot.is_exact ? 1 : 0, std::move(changes)});
    before = std::move(now);
  }
  return list;
}

}  // namespace

ListedSites::ListedSites(const Usage& usage, std::size_t most, StackTable& table) {
  std::map<Stack, double> rates;
  for (const Growth& growth : usage.growing) {
    for (const Growth::Member& member : growth.members)
      rates[site_key(member.stack)] += growth.bytes_per_second * member.share_of_rate;
  }
  const auto add = [&](const Stack& stack, const std::string& name, const SiteFigures& site) {
    const auto rate = rates.find(site_key(stack));
    rows.push_back({table.add_stack(stack), table.add_text(name), site.at_peak.bytes, site.site.amount.bytes,
                    site.site.amount.count, site.live.bytes, rate != rates.end() ? rate->second : 0});
  };
  std::vector<const Stack*> stacks;
  for (const SiteFigures& site : at_most(usage.sites, most)) stacks.push_back(&site.site.stack);
  const std::vector<std::string> names = distinct_names(stacks);
  for (; count_ < stacks.size() && !table.is_full(); ++count_) {
    add(*stacks[count_], names[count_], usage.sites[count_]);
    for (const StackId stack : usage.sites[count_].stacks) indices_[stack] = count_;
  }
  SiteFigures rest;
  for (const SiteFigures& site : std::span(usage.sites).subspan(count_)) {
    rest.at_peak += site.at_peak;
    rest.site.amount += site.site.amount;
    rest.live += site.live;
  }
  add({SharedFrame({.function = "other sites", .module = python_module})}, "other sites, together", rest);
}

std::size_t ListedSites::index_of(StackId stack) const {
  const auto found = indices_.find(stack);
  return found != indices_.end() ? found->second : count_;
}

Json ListedSites::snapshots_json(std::vector<SiteSnapshot> snapshots, std::size_t most_shares) const {
  for (std::size_t shares = 0;; halve(snapshots)) {
    Json encoded = encode_snapshots(snapshots, count_, shares);
    if (shares <= most_shares || snapshots.size() <= 1) return encoded;
  }
}

Json points_json(std::span<const Point> points) {
  Json list = Json::array();
  Time last = 0;
  for (const Point& point : points)
    list.insert(list.end(), {point.time - std::exchange(last, point.time), point.bytes});
  return list;
}

Json role_samples_json(const std::vector<RoleSample>& samples) {
  return list_of(samples, [](const RoleSample& sample) {
    Json row = Json::array({sample.from});
    for (const std::uint64_t bytes : sample.bytes) row.push_back(bytes);
    return row;
  });
}

Json footprint_json(const ProcessSummary& process, const FootprintSummary& footprint,
                    std::size_t most_buckets) {
  const std::vector<Bucket>& timeline = footprint.timeline;
  const std::size_t stride = timeline.size() / (most_buckets + 1) + 1;
  Json buckets = Json::array();
  for (std::size_t first = 0; first < timeline.size(); first += stride) {
    const std::size_t next = std::min(first + stride, timeline.size());
    Bucket merged = timeline[first];
    for (std::size_t i = first + 1; i < next; ++i) merged.absorb(timeline[i]);
    const Time last_start = timeline[next - 1].start;
    const Time end =
        std::min(last_start + process.record.bucket_width(last_start),
                 next < timeline.size() ? std::max<Time>(timeline[next].start, 1) - 1 : ~Time{0});
    buckets.push_back({merged.start, end, merged.low, merged.high, merged.last});
  }
  return {{"peak", footprint.peak_bytes},
          {"peakTime", footprint.peak_time},
          {"estimated", footprint.estimated},
          {"buckets", std::move(buckets)}};
}

}  // namespace memtally
