#include "tools/analysis/leaks.hpp"

#include <algorithm>

#include "tools/analysis/advice.hpp"

namespace memtally {
namespace {

double rate_of(const Usage& usage) {
  double rate = 0;
  for (const Growth& growth : usage.growing) rate += growth.until_step ? 0 : growth.bytes_per_second;
  return rate;
}

double rate_of(const DeviceSummary& device) {
  double rate = 0;
  for (const Usage* usage :
       {&device.allocated, &device.graphs, &device.modules, &device.streams, &device.overhead})
    rate += rate_of(*usage);
  // For a known cache, the allocated layer has only the growth beyond that of its blocks, so there the rates
  // add up. A program's own pool may show the same growth in both layers.
  const double in_use = rate_of(device.innermost_layer());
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
  // An arena that was taken in advance never grows, whatever else the card has free.
  const std::uint64_t arena = preallocation_of(device);
  device.fills_arena = arena != 0 && device.in_use && rate_of(*device.in_use) > 0;
  if (device.in_use && device.fills_arena) {
    device.seconds_until_full =
        static_cast<double>(arena - std::min(arena, device.in_use->peak_bytes)) / rate_of(*device.in_use);
    return;
  }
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

void add_live_sites(const ProcessSummary& process, bool with_growing, std::vector<Finding>& findings) {
  for (const LayerView& view : process.layers()) {
    std::set<Stack> growing;
    for (const Growth& growth : view.usage.growing) {
      for (const Growth::Member& member : growth.members) growing.insert(site_key(member.stack));
    }
    for (const SiteFigures& each : view.usage.sites) {
      const bool is_cache = view.layer == Layer::allocated && view.device->feeds_cache(each.site);
      if (each.live.count != 0 && !is_cache && (with_growing || !growing.contains(site_key(each.site.stack))))
        findings.push_back({&process, view.device, view.layer, &each.site.stack, each.live});
    }
  }
}

/// Counts a site for the first rule that matches it, and returns whether there is one.
bool suppresses(std::vector<Suppression>& rules, const Stack& stack, Amount amount) {
  const auto rule = std::ranges::find_if(rules, [&](const Suppression& each) { return each.matches(stack); });
  if (rule == rules.end()) return false;
  ++rule->sites;
  rule->bytes += amount.bytes;
  return true;
}

/// Takes the stacks that a rule matches out of a finding. Returns whether nothing is left of it.
bool suppress_members(Leaks& leaks, Finding& finding) {
  Growth rest = *finding.growth;
  double share = 1;
  const std::size_t hidden = std::erase_if(rest.members, [&](const Growth::Member& member) {
    if (!suppresses(leaks.suppressions, member.stack, member.amount)) return false;
    rest.site.amount -= member.amount;
    share -= member.share_of_rate;
    return true;
  });
  if (hidden == 0 || rest.members.empty()) return hidden != 0;
  rest.scale_rates(std::max(share, 0.0));
  finding.growth = leaks.reduced.emplace_back(std::make_shared<Growth>(std::move(rest))).get();
  finding.amount = finding.growth->site.amount;
  return false;
}

}  // namespace

void add_forecasts(std::vector<ProcessSummary>& processes) {
  for (ProcessSummary& process : processes) {
    for (DeviceSummary& device : process.devices) forecast(processes, process, device);
  }
}

Finding finding_for(const ProcessSummary& process, const Growth& growth) {
  return {&process, process.device(growth.device), growth.layer, &growth.site.stack, growth.site.amount,
          &growth};
}

std::vector<Finding> growing_sites(const ProcessSummary& process) {
  std::vector<Finding> findings;
  for (const LayerView& view : process.layers()) {
    for (const Growth& growth : view.usage.growing) findings.push_back(finding_for(process, growth));
  }
  for (const DeviceSummary& device : process.devices) {
    for (const Growth& growth : device.overhead.growing) findings.push_back(finding_for(process, growth));
  }
  fastest_first(findings);
  return findings;
}

std::vector<std::string> blind_spots_in(const JobSummary& job) {
  std::map<std::string, std::vector<std::int64_t>> pids;
  for (const ProcessSummary& process : job.processes) {
    for (const std::string& spot : process.blind_spots) pids[spot].push_back(process.record.identity.pid);
  }
  std::vector<std::string> spots;
  for (const auto& [spot, whose] : pids) {
    const std::string scope = whose.size() == 1 ? "in pid " + std::to_string(whose.front())
                                                : "in " + std::to_string(whose.size()) + " processes";
    spots.push_back(job.processes.size() == 1 ? spot : std::string(scope).append(", ").append(spot));
  }
  return spots;
}

Leaks find_leaks(const JobSummary& job, std::vector<Suppression> suppressions, bool all_live_sites) {
  Leaks leaks{.growing = {}, .live_at_end = {}, .suppressions = std::move(suppressions)};
  for (const ProcessSummary& process : job.processes) {
    std::ranges::copy(growing_sites(process), std::back_inserter(leaks.growing));
    add_live_sites(process, all_live_sites, leaks.live_at_end);
  }
  if (!leaks.suppressions.empty()) {
    std::vector<Finding> shown;
    for (Finding& finding : leaks.growing) {
      if (!suppress_members(leaks, finding)) shown.push_back(finding);
    }
    leaks.growing = std::move(shown);
  }
  std::erase_if(leaks.live_at_end, [&](const Finding& finding) {
    return suppresses(leaks.suppressions, *finding.stack, finding.amount);
  });
  fastest_first(leaks.growing);
  std::ranges::stable_sort(leaks.live_at_end, std::greater(),
                           [](const Finding& finding) { return finding.amount.bytes; });
  return leaks;
}

}  // namespace memtally
