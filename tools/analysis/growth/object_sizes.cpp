#include "tools/analysis/growth/object_sizes.hpp"

#include <algorithm>
#include <set>

#include "tools/analysis/footprint.hpp"

namespace memtally {
namespace {

using BytesBySite = std::map<Stack, double>;

/// Returns how much the footprint rose around the calls that made and first used each site's objects. For
/// streams, and before format 3, these bytes have no site.
BytesBySite measured_at(std::int64_t snapshot, const GrowthSearch& search, const Account& account) {
  const auto is_of_layer = [&](const PartRecord& part) {
    if (account.layer == Layer::graphs) return part.kind == PartKind::graph && !part.name.empty();
    if (account.layer == Layer::streams) return part.kind == PartKind::context && part.name == stream_part;
    return account.layer == Layer::modules && part.kind == PartKind::code;
  };
  BytesBySite bytes;
  const std::int64_t gpu_key = search.process.device(account.device)->record.gpu_key;
  for (const PartRecord& part :
       search.recording().footprint_parts(search.summary.process.key, gpu_key, snapshot)) {
    if (is_of_layer(part))
      bytes[site_key(search.summary.stacks.read(part.stack))] += static_cast<double>(part.bytes);
  }
  return bytes;
}

double per(double bytes, std::uint64_t count) {
  return bytes / static_cast<double>(std::max<std::uint64_t>(count, 1));
}

BytesBySite bytes_per_object(const GrowthSearch& search, const Account& account,
                             const std::vector<Growth>& growing) {
  BytesBySite at_peak = measured_at(snapshot_at_peak, search, account);
  BytesBySite at_end = measured_at(snapshot_at_end, search, account);
  const bool has_sites = search.summary.process.first_format >= 3 && account.layer != Layer::streams;
  BytesBySite each;
  std::uint64_t kept = 0;
  for (const Growth& growth : growing) {
    kept += growth.site.amount.count;
    for (const Growth::Member& member : growth.members)
      each[site_key(member.stack)] = has_sites ? 0 : per(at_peak[site_key({})], account.totals.peak_bytes);
  }
  if (!has_sites) return each;

  // The driver keeps its pages for later objects. So the bytes that are still charged to sites that destroyed
  // all their objects really serve the sites that keep theirs.
  double left_behind = 0;
  for (const SiteFigures& figures : all_sites_in(search.summary, account)) {
    const Stack site = site_key(figures.site.stack);
    if (const auto grows = each.find(site); grows != each.end()) {
      grows->second = figures.live.count != 0
                          ? per(at_end[site], figures.live.count)
                          : per(std::max(at_peak[site], at_end[site]), figures.site.amount.count);
    } else if (figures.live.count == 0 && figures.site.amount.count > 1) {
      left_behind += at_end[site];
    }
  }
  for (auto& entry : each) entry.second += per(left_behind, kept);
  return each;
}

}  // namespace

void estimate_object_sizes(const GrowthSearch& search, const Account& account, std::vector<Growth>& growing) {
  if (growing.empty()) return;
  BytesBySite each = bytes_per_object(search, account, growing);
  for (Growth& growth : growing) {
    growth.site.amount.bytes = 0;
    for (Growth::Member& member : growth.members) {
      const double bytes = each[site_key(member.stack)] * static_cast<double>(member.amount.count);
      member.amount.bytes = static_cast<std::uint64_t>(std::clamp(bytes, 0.0, largest_safe_amount));
      growth.site.amount.bytes += member.amount.bytes;
    }
    const double size = per(static_cast<double>(growth.site.amount.bytes), growth.site.amount.count);
    growth.bytes_per_second = size * growth.count_per_second;
    if (growth.bytes_per_step) growth.bytes_per_step = size * growth.count_per_step;
    growth.is_estimate = true;
  }
}

}  // namespace memtally
