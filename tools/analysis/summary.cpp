#include "tools/analysis/summary.hpp"

#include <algorithm>
#include <map>

#include "schema/footprint_store.hpp"
#include "schema/ranges_store.hpp"
#include "tools/analysis/advice.hpp"
#include "tools/analysis/combined_peak.hpp"
#include "tools/analysis/failures.hpp"
#include "tools/analysis/footprint.hpp"
#include "tools/analysis/growth.hpp"

namespace memtally {
namespace {

std::vector<Bucket> timeline_of(Database& database, const Account& account, const ProcessSummary& process) {
  std::vector<Bucket> timeline = read_timeline(database, account);
  for (Bucket& bucket : timeline) bucket.start = process.since_start(bucket.start);
  return timeline;
}

Usage usage_of(StackReader& stacks, const Account& account, const ProcessSummary& process) {
  Database& database = stacks.database();
  const std::vector<Bucket> timeline = timeline_of(database, account, process);
  SiteList at_peak;
  SiteList growing;
  for (const auto& [stack, site] : account.sites) {
    if (const Amount held = account.held_at_peak(site); held.bytes != 0)
      at_peak.add(stacks.read(stack), held);
    if (site.total.count < growth_windows || timeline.empty() || account.layer == Layer::statics) continue;
    const auto site_timeline = read_site_timeline(database, account, stack);
    if (const auto grown =
            growth_of(site, site_timeline, process.record.identity.start + timeline.front().start,
                      process.record.end)) {
      growing.add(stacks.read(stack), *grown);
    }
  }
  return {.peak_bytes = account.totals.peak_bytes,
          .peak_time = process.since_start(account.totals.peak_time),
          .last_allocation = process.since_start(account.totals.last_allocation),
          .total = account.totals.total,
          .live_at_end = account.totals.live,
          .peak_sites = at_peak.largest_first(),
          .growing = growing.largest_first(),
          .timeline = timeline};
}

void add_footprint(StackReader& stacks, const Account& account, ProcessSummary& process) {
  DeviceSummary* device = process.device(account.device);
  if (device == nullptr) return;
  device->footprint = {.peak_bytes = account.totals.peak_bytes,
                       .peak_time = process.since_start(account.totals.peak_time),
                       .at_end_bytes = account.totals.live.bytes,
                       .estimated = device->record.source != Source::process,
                       .parts = parts_at(stacks, process.record.key, device->record, moment_of_peak),
                       .timeline = timeline_of(stacks.database(), account, process)};
  const auto is_context = [](const PartSummary& part) {
    return part.kind == PartKind::context && part.name == context_itself;
  };
  if (device->record.source == Source::device && std::ranges::none_of(device->footprint->parts, is_context)) {
    process.warnings.push_back({"the size of the context on GPU " + std::to_string(account.device) +
                                " could not be measured, so the footprint leaves it out"});
  }
}

Usage* place_of(const Account& account, ProcessSummary& process) {
  if (account.layer == Layer::pinned) return &process.pinned;
  if (account.layer == Layer::managed) return &process.managed;
  DeviceSummary* device = process.device(account.device);
  if (device == nullptr) return nullptr;
  if (account.layer == Layer::allocated) return &device->allocated;
  if (account.layer == Layer::in_use) return &device->in_use.emplace();
  if (account.layer == Layer::idle) return &device->idle;
  return account.layer == Layer::statics ? &device->statics : &device->imported;
}

void add_ranges(Database& database, ProcessSummary& process) {
  for (const auto& [id, name] : load_range_names(database, process.record.key)) {
    const auto usage = [&, &all = name.usage](Layer layer, DeviceId device) {
      const auto found = all.find({layer, device});
      return found != all.end() ? found->second : RangeUsage{};
    };
    for (DeviceSummary& device : process.devices) {
      device.ranges.push_back({read_text(database, id), name.count, usage(Layer::allocated, device.record.id),
                               usage(Layer::in_use, device.record.id)});
    }
  }
  for (DeviceSummary& device : process.devices) {
    std::ranges::stable_sort(device.ranges, std::greater(), [](const RangeSummary& range) {
      return std::tuple(range.in_use.peak_bytes, range.allocated.peak_bytes, range.in_use.net_bytes,
                        range.allocated.net_bytes);
    });
  }
}

/// A framework that holds memory, and showed no block.
void note_closed_frameworks(ProcessSummary& process) {
  const auto is_closed = [&](Allocator allocator, const char* owner) {
    return std::ranges::any_of(process.devices, [&](const DeviceSummary& device) {
      return !device.has_pool(allocator) && device.allocated.owned_by(owner).count != 0;
    });
  };
  if (is_closed(Allocator::pytorch, pytorch_allocator)) {
    process.warnings.push_back(
        {"memtally cannot see inside this PyTorch's allocator, since its hook was not found, so tensors are "
         "unknown"});
  }
  if (is_closed(Allocator::cupy, cupy_library)) {
    process.warnings.push_back(
        {"memtally cannot see inside CuPy here. It needs CuPy's MemoryPool, and the folder "
         "lib/memtally/python on the PYTHONPATH, where memtally run puts it"});
  }
}

void add_warnings(ProcessSummary& process) {
  const ProcessRecord& record = process.record;
  if (record.lost_events != 0) {
    process.warnings.push_back(
        {std::to_string(record.lost_events) +
             " events were lost because they could not be written in time; every figure "
             "may be off",
         true});
  } else if (record.mismatches != 0) {
    process.warnings.push_back(
        {std::to_string(record.mismatches) +
             " allocations or frees had no recorded counterpart, so some came by a way "
             "that memtally does not follow",
         true});
  }
  std::uint64_t shed = 0;
  for (const DeviceSummary& device : process.devices) shed += device.record.shed_launches;
  if (shed != 0) {
    process.warnings.push_back(
        {std::to_string(shed) + " launches came too fast to get a row of their own; the counts include them",
         false});
  }
}

ProcessSummary summarise_process(Database& database, const ProcessRecord& record) {
  StackReader stacks(database);
  ProcessSummary process{.record = record, .warnings = read_notices(database, record.key)};
  for (const DeviceRecord& device : read_devices(database, record.key))
    process.devices.push_back({.record = device, .pools = read_pool_names(database, record.key, device.id)});

  for (const Account& account : load_accounts(database, record.key)) {
    if (account.layer == Layer::footprint) {
      add_footprint(stacks, account, process);
      continue;
    }
    if (Usage* usage = place_of(account, process)) {
      *usage = usage_of(stacks, account, process);
    } else if (account.layer == Layer::allocated) {
      process.warnings.push_back({"some memory is left out, because its GPU is unknown", true});
    }
  }

  add_ranges(database, process);
  add_failures(stacks, process);
  note_closed_frameworks(process);
  add_warnings(process);
  return process;
}

bool matches(const DeviceRecord& device, const std::string& wanted) {
  return wanted == std::to_string(device.id) ||
         (wanted.starts_with("GPU-") && device.uuid.starts_with(wanted));
}

std::vector<ProcessSummary> filtered(std::vector<ProcessSummary> processes, const Filter& filter) {
  if (const auto pid = filter.pid) {
    std::erase_if(processes,
                  [&](const ProcessSummary& process) { return process.record.identity.pid != *pid; });
    if (processes.empty()) throw Error("no recorded process has the pid " + std::to_string(*pid));
  }
  if (const auto wanted = filter.device) {
    for (ProcessSummary& process : processes) {
      std::erase_if(process.devices,
                    [&](const DeviceSummary& device) { return !matches(device.record, *wanted); });
    }
    std::erase_if(processes, [](const ProcessSummary& process) { return process.devices.empty(); });
    if (processes.empty()) throw Error("no recorded process used the GPU '" + *wanted + "'");
  }
  return processes;
}

}  // namespace

Amount Usage::owned_by(const std::string& owner) const {
  Amount amount;
  for (const Site& site : peak_sites) {
    if (const auto found = site.owners.find(owner); found != site.owners.end()) amount += found->second;
  }
  return amount;
}

bool DeviceSummary::has_pool(Allocator allocator) const {
  return std::ranges::count(pools, pool_names.at(static_cast<std::size_t>(allocator))) != 0;
}

DeviceSummary* ProcessSummary::device(DeviceId id) {
  const auto found = std::ranges::find(devices, id, [](const DeviceSummary& each) { return each.record.id; });
  return found != devices.end() ? &*found : nullptr;
}

bool ProcessSummary::complete() const { return std::ranges::none_of(warnings, &NoticeRecord::is_gap); }

std::uint64_t ProcessSummary::highest_peak() const {
  std::uint64_t peak = 0;
  for (const DeviceSummary& each : devices) peak = std::max(peak, each.allocated.peak_bytes);
  return peak;
}

bool JobSummary::complete() const {
  return gaps.empty() && std::ranges::all_of(processes, &ProcessSummary::complete);
}

std::uint64_t JobSummary::lost_events() const {
  std::uint64_t lost = 0;
  for (const ProcessSummary& process : processes) lost += process.record.lost_events;
  return lost;
}

const ProcessSummary& JobSummary::worst_process() const {
  return *std::ranges::max_element(processes, {}, [](const ProcessSummary& process) {
    return std::pair(process.ended_out_of_memory, process.highest_peak());
  });
}

JobSummary summarise(const Inputs& inputs, const Filter& filter) {
  // The filter comes last, since the processes that it leaves out may be those that filled the GPU.
  std::vector<ProcessSummary> all;
  const auto best = inputs.best_copies();
  for (const Input& input : inputs.files) {
    input.read([&](Database& database) {
      for (const ProcessRecord& record : read_processes(database)) {
        if (best.at(record.identity.recording_id) == &input)
          all.push_back(summarise_process(database, record));
      }
    });
  }
  identify_holders(all);
  add_advice(all);

  JobSummary job{.processes = filtered(std::move(all), filter), .gpus = {}, .gaps = inputs.gaps};
  std::vector<const Input*> sources;
  sources.reserve(job.processes.size());
  for (const ProcessSummary& process : job.processes)
    sources.push_back(best.at(process.record.identity.recording_id));
  job.gpus = combine_by_gpu(job.processes, sources);
  std::ranges::stable_sort(job.processes, {}, [](const ProcessSummary& process) {
    return std::pair(process.record.identity.start, process.record.identity.recording_start);
  });
  return job;
}

}  // namespace memtally
