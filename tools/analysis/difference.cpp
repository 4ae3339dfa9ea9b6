#include "tools/analysis/difference.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "tools/analysis/site_match.hpp"

namespace memtally {
namespace {

using Side = std::optional<std::int64_t> Change::*;
constexpr std::array compared_layers{Layer::footprint, Layer::allocated, Layer::in_use,
                                     Layer::pinned,    Layer::managed,   Layer::imported};

void add(Change& change, Side side, std::uint64_t amount) {
  change.*side = static_cast<std::int64_t>(static_cast<std::uint64_t>((change.*side).value_or(0)) + amount);
}

Change change_of(std::uint64_t before, std::uint64_t after) {
  return {static_cast<std::int64_t>(before), static_cast<std::int64_t>(after)};
}

/// The figures of both runs, summed by layer, part, library and process.
struct Sums {
  std::map<Layer, Difference::OfLayer> layers;
  std::map<std::pair<PartKind, std::string>, Change> parts;
  std::map<std::string, Change> libraries;
  std::map<std::string, Change> processes;
  std::set<std::string> unknown_processes;

  void add_job(const JobSummary& job, Side side) {
    std::map<std::string, int> seen;
    // Processes of the same name are numbered by pid. Workers start CUDA in any order, but get their pids in
    // the order in which they were made.
    std::multimap<std::int64_t, const ProcessSummary*> by_pid;
    for (const ProcessSummary& process : job.processes) by_pid.emplace(process.record.identity.pid, &process);
    for (const auto& entry : by_pid) {
      const ProcessSummary& process = *entry.second;
      if (process.is_launcher() && job.worker_count() != 0) continue;
      const ProcessIdentity& who = process.record.identity;
      std::string name = who.rank ? "rank " + std::to_string(*who.rank) : who.program;
      if (const int number = ++seen[name]; number > 1) name += " #" + std::to_string(number);
      if (process.is_unknown()) {
        unknown_processes.insert(name);
      } else {
        add_process(process, side, processes[name]);
      }
    }
  }

  void add_process(const ProcessSummary& process, Side side, Change& own) {
    for (const LayerView& view : process.layers()) {
      // A snapshot shows only PyTorch's cache on the GPU.
      if (process.record.identity.made_by == made_by_pytorch && view.layer != Layer::allocated &&
          view.layer != Layer::in_use)
        continue;
      Difference::OfLayer& sum = layers[view.layer];
      add(sum.peak, side, view.usage.peak_bytes);
      add(sum.total, side, view.usage.total.bytes);
      add(sum.count, side, view.usage.total.count);
    }
    add(layers[Layer::allocated].peak, side, 0);
    for (const DeviceSummary& device : process.devices) {
      add(own, side, device.allocated.peak_bytes);
      for (const Site& site : device.allocated.peak_sites) {
        for (const auto& [owner, amount] : site.owners) {
          // The program may have another name in each run.
          add(libraries[owner == process.record.identity.program ? "the program itself" : owner], side,
              amount.bytes);
        }
      }
      if (!device.footprint) continue;
      add(layers[Layer::footprint].peak, side, device.footprint->peak_bytes);
      for (const PartSummary& part : device.footprint->parts) {
        const bool is_own = part.kind == PartKind::allocated || part.name == process.record.identity.program;
        add(parts[{part.kind, is_own ? "" : part.name}], side, static_cast<std::uint64_t>(part.bytes));
      }
    }
  }
};

/// Calls `add_entry` for each sum that changed, the largest change first. An entry that one run lacks counts
/// as 0 there.
template <class Key, class Add>
void list_changes(const std::map<Key, Change>& sums, Add add_entry) {
  std::vector<std::pair<Key, Change>> changes;
  for (const auto& [key, sum] : sums) {
    const Change change{sum.before.value_or(0), sum.after.value_or(0)};
    if (change.difference() != 0) changes.emplace_back(key, change);
  }
  std::ranges::stable_sort(changes, std::greater(),
                           [](const auto& each) { return std::abs(each.second.difference()); });
  for (const auto& [key, change] : changes) add_entry(key, change);
}

bool has_stacks(const JobSummary& job) {
  return std::ranges::all_of(job.processes,
                             [](const ProcessSummary& process) { return process.record.has_stacks(); });
}

std::vector<const SiteFigures*> sites_of(const JobSummary& job, Layer layer, bool without_caches) {
  std::vector<const SiteFigures*> sites;
  for (const ProcessSummary& process : job.processes) {
    for (const LayerView& view : process.layers()) {
      if (view.layer != layer) continue;
      for (const SiteFigures& each : view.usage.sites) {
        if (!without_caches || !view.device->feeds_cache(each.site)) sites.push_back(&each);
      }
    }
  }
  return sites;
}

void compare_sites(const JobSummary& before, const JobSummary& after, bool both_have_in_use,
                   Difference& difference) {
  for (const Difference::OfLayer& each : difference.layers) {
    if (!each.peak.is_known()) continue;
    const bool without_caches = both_have_in_use && each.layer == Layer::allocated;
    for (const auto& [old, now] : match_sites(sites_of(before, each.layer, without_caches),
                                              sites_of(after, each.layer, without_caches))) {
      const bool is_unchanged = old.at_peak.bytes == now.at_peak.bytes && old.total == now.total;
      if (is_unchanged && now.at_peak.bytes == 0) continue;
      (is_unchanged ? difference.unchanged_sites : difference.sites)
          .push_back({each.layer, now.stack != nullptr ? now.stack : old.stack, old.stack == nullptr,
                      now.stack == nullptr, change_of(old.at_peak.bytes, now.at_peak.bytes),
                      change_of(old.total.bytes, now.total.bytes),
                      change_of(old.total.count, now.total.count)});
    }
  }
  std::ranges::stable_sort(difference.sites, std::greater(), [](const Difference::OfSite& site) {
    return std::pair(std::abs(site.at_peak.difference()), std::abs(site.total.difference()));
  });
}

}  // namespace

JobSummary trimmed_for_comparison(JobSummary job) {
  for (ProcessSummary& process : job.processes) {
    for (const LayerView& view : process.layers())
      process.place_of(view.layer, view.device != nullptr ? view.device->record.id : no_device)->growing =
          std::vector<Growth>();
    process.pinned.peak_sites = std::vector<Site>();
    process.managed.peak_sites = std::vector<Site>();
    for (DeviceSummary& device : process.devices) {
      if (device.in_use) device.in_use->peak_sites = std::vector<Site>();
      // Of these, only the owners are compared.
      for (Site& site : device.allocated.peak_sites) site.stack = Stack();
    }
  }
  return job;
}

Difference compare(const JobSummary& before, const JobSummary& after) {
  Sums sums;
  sums.add_job(before, &Change::before);
  sums.add_job(after, &Change::after);
  for (const std::string& name : sums.unknown_processes) sums.processes.erase(name);

  // What was taken since an attach cannot be compared with what a whole run took. Only the footprint can.
  const bool has_one_attach = before.began_at_attach() != after.began_at_attach();
  const Side attached = before.began_at_attach() ? &Change::before : &Change::after;
  Difference difference;
  for (const Layer layer : compared_layers) {
    Difference::OfLayer& sum = sums.layers[layer];
    sum.layer = layer;
    if (has_one_attach && layer != Layer::footprint)
      sum.peak.*attached = sum.total.*attached = sum.count.*attached = std::nullopt;
    if (layer == Layer::allocated || sum.peak.before > 0 || sum.peak.after > 0)
      difference.layers.push_back(sum);
  }
  if (has_one_attach) return difference;
  if (sums.layers[Layer::footprint].peak.is_known())
    list_changes(sums.parts, [&](const auto& key, Change change) {
      difference.parts.push_back({key.first, key.second, change});
    });
  if (before.is_unknown() || after.is_unknown()) return difference;
  if (before.worker_count() > 1 || after.worker_count() > 1)
    list_changes(sums.processes, [&](const auto& name, Change change) {
      difference.processes.push_back({name, change});
    });
  if (!has_stacks(before) || !has_stacks(after)) return difference;
  list_changes(sums.libraries, [&](const auto& name, Change change) {
    difference.libraries.push_back({name, change});
  });
  compare_sites(before, after, sums.layers[Layer::in_use].peak.is_known(), difference);
  return difference;
}

}  // namespace memtally
