#include "tools/analysis/object_sizes.hpp"

#include <algorithm>
#include <set>

namespace memtally {
namespace {

using BytesBySite = std::map<Stack, double>;

/// Returns how much the footprint rose around the calls that made and first used each site's objects. Before
/// format 3 these bytes have no site.
BytesBySite measured_at(std::int64_t snapshot, const SummaryContext& context, const DeviceRecord& device,
                        PartKind kind) {
  BytesBySite bytes;
  for (const PartRecord& part :
       context.stacks.recording().footprint_parts(context.process.key, device.gpu_key, snapshot)) {
    const bool is_pool_of_graphs = kind == PartKind::graph && part.name.empty();
    if (part.kind == kind && !is_pool_of_graphs)
      bytes[site_key(context.stacks.read(part.stack))] += static_cast<double>(part.bytes);
  }
  return bytes;
}

/// Returns the bytes that are still charged to sites that destroyed all their objects. The driver keeps its
/// pages for later objects, so these bytes really serve the sites that keep theirs.
double left_behind(const std::vector<SiteFigures>& sites, const std::set<Stack>& growing,
                   BytesBySite& at_end) {
  double bytes = 0;
  for (const SiteFigures& each : sites) {
    const Stack site = site_key(each.site.stack);
    if (each.live.count == 0 && each.site.amount.count > 1 && !growing.contains(site)) bytes += at_end[site];
  }
  return bytes;
}

}  // namespace

void estimate_object_sizes(const SummaryContext& context, const Account& account, DeviceSummary& device) {
  const Usage& usage = account.layer == Layer::graphs ? device.graphs : device.modules;
  const PartKind kind = account.layer == Layer::graphs ? PartKind::graph : PartKind::code;
  BytesBySite at_peak = measured_at(snapshot_at_peak, context, device.record, kind);
  BytesBySite at_end = measured_at(snapshot_at_end, context, device.record, kind);
  const std::vector<SiteFigures> sites = all_sites_in(context, account);

  std::set<Stack> growing;
  double kept = 0;
  for (const Growth& growth : usage.growing) {
    growing.insert(site_key(growth.site.stack));
    kept += static_cast<double>(growth.site.amount.count);
  }
  const double share = left_behind(sites, growing, at_end) / std::max(kept, 1.0);
  const auto per = [](double bytes, std::uint64_t count) {
    return bytes / static_cast<double>(std::max<std::uint64_t>(count, 1));
  };
  for (const SiteFigures& each : sites) {
    const Stack site = site_key(each.site.stack);
    const double own = each.live.count != 0
                           ? per(at_end[site], each.live.count)
                           : per(std::max(at_peak[site], at_end[site]), each.site.amount.count);
    device.bytes_per_object[{account.layer, site}] = context.process.first_format < 3
                                                         ? per(at_peak[{}], usage.peak_bytes)
                                                         : own + (growing.contains(site) ? share : 0);
  }
}

}  // namespace memtally
