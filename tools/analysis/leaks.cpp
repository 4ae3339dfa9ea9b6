#include "tools/analysis/leaks.hpp"

#include <algorithm>

#include "tools/analysis/frames.hpp"
#include "tools/analysis/owners.hpp"

namespace memtally {
namespace {

void estimate_sizes(Usage& objects, const DeviceSummary& device, Layer layer) {
  for (Growth& growth : objects.growing) {
    const auto known = device.bytes_per_object.find({layer, site_key(growth.site.stack)});
    const double each = known != device.bytes_per_object.end() ? std::max(known->second, 0.0) : 0;
    growth.site.amount.bytes = static_cast<std::uint64_t>(
        std::min(each * static_cast<double>(growth.site.amount.count), largest_safe_amount));
    growth.bytes_per_second = each * growth.count_per_second;
  }
}

/// cuBLAS and similar libraries load more of their code as they meet new shapes. That is bounded, and so no
/// leak.
bool is_lazy_loading(const Growth& growth) {
  const Stack& stack = growth.site.stack;
  return !stack.empty() && owner_of(stack).starts_with("cu") &&
         owner_of(stack) != file_name(stack.front()->module);
}

double rate_of(const DeviceSummary& device) {
  double rate = 0;
  for (const Usage* usage : {&device.allocated, &device.graphs, &device.modules}) {
    for (const Growth& growth : usage->growing) rate += growth.bytes_per_second;
  }
  // The growth of a known cache has been removed from the allocated layer, so there the rates add up. A
  // program's own pool may show the same growth in both layers.
  double in_use = 0;
  for (const Growth& growth : device.innermost().growing) in_use += growth.bytes_per_second;
  return device.has_caching_pool() ? rate + in_use : std::max(rate, in_use);
}

/// Returns what a process needs at its peak, less the idle cache that its blocks can still grow into.
std::uint64_t need_of(const DeviceSummary& device) {
  const std::uint64_t peak =
      std::max(device.footprint ? device.footprint->peak_bytes : 0, device.allocated.peak_bytes);
  if (!device.in_use || device.in_use->growing.empty()) return peak;
  const std::uint64_t cache = device.in_use->live_at_end.bytes + device.idle.live_at_end.bytes;
  return peak - std::min(peak, cache - std::min(cache, device.in_use->peak_bytes));
}

void forecast(const std::vector<ProcessSummary>& processes, const ProcessSummary& process,
              DeviceSummary& device) {
  device.seconds_until_full.reset();
  if (rate_of(device) <= 0 || device.record.capacity == 0) return;
  // The processes of a job do not all end in the same instant, so those count that ran at 90% of this one's
  // time.
  const Time instant = process.record.identity.start + process.end() - process.end() / 10;
  double rate = 0;
  auto room = static_cast<double>(device.record.capacity);
  for (const ProcessSummary& other : processes) {
    if (other.record.identity.start > instant || other.record.end < instant) continue;
    for (const DeviceSummary& its : other.devices) {
      if (its.record.uuid != device.record.uuid) continue;
      rate += rate_of(its);
      room -= static_cast<double>(need_of(its));
    }
  }
  if (rate > 0) device.seconds_until_full = std::max(room, 0.0) / rate;
}

void fastest_first(std::vector<Finding>& findings) {
  std::ranges::stable_sort(findings, std::greater(), [](const Finding& finding) {
    return std::pair(finding.growth->bytes_per_second, finding.growth->count_per_second);
  });
}

void add_live_sites(const ProcessSummary& process, std::vector<Finding>& findings) {
  for (const LayerView& view : process.layers()) {
    std::set<Stack> growing;
    for (const Growth& growth : view.usage.growing) growing.insert(site_key(growth.site.stack));
    for (const SiteFigures& each : view.usage.sites) {
      const bool is_cache = view.layer == Layer::allocated && view.device->feeds_cache(each.site);
      if (each.live.count != 0 && !is_cache && !growing.contains(site_key(each.site.stack)))
        findings.push_back({&process, view.device, view.layer, &each.site.stack, each.live});
    }
  }
}

}  // namespace

void judge_growth(std::vector<ProcessSummary>& processes) {
  for (ProcessSummary& process : processes) {
    for (DeviceSummary& device : process.devices) {
      std::erase_if(device.allocated.growing,
                    [&](const Growth& growth) { return device.feeds_cache(growth.site); });
      std::erase_if(device.modules.growing, is_lazy_loading);
      estimate_sizes(device.graphs, device, Layer::graphs);
      estimate_sizes(device.modules, device, Layer::modules);
    }
  }
  for (ProcessSummary& process : processes) {
    for (DeviceSummary& device : process.devices) forecast(processes, process, device);
  }
}

std::vector<Finding> growing_sites(const ProcessSummary& process) {
  std::vector<Finding> findings;
  for (const LayerView& view : process.layers()) {
    for (const Growth& growth : view.usage.growing)
      findings.push_back(
          {&process, view.device, view.layer, &growth.site.stack, growth.site.amount, &growth});
  }
  fastest_first(findings);
  return findings;
}

Leaks find_leaks(const JobSummary& job, std::vector<Suppression> suppressions) {
  Leaks leaks{.growing = {}, .live_at_end = {}, .suppressions = std::move(suppressions)};
  for (const ProcessSummary& process : job.processes) {
    std::ranges::copy(growing_sites(process), std::back_inserter(leaks.growing));
    add_live_sites(process, leaks.live_at_end);
  }
  const auto is_suppressed = [&](const Finding& finding) {
    const auto rule = std::ranges::find_if(
        leaks.suppressions, [&](const Suppression& each) { return each.matches(*finding.stack); });
    if (rule == leaks.suppressions.end()) return false;
    ++rule->sites;
    rule->bytes += finding.amount.bytes;
    return true;
  };
  std::erase_if(leaks.growing, is_suppressed);
  std::erase_if(leaks.live_at_end, is_suppressed);
  fastest_first(leaks.growing);
  std::ranges::stable_sort(leaks.live_at_end, std::greater(),
                           [](const Finding& finding) { return finding.amount.bytes; });
  return leaks;
}

}  // namespace memtally
