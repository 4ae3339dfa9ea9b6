#include "tools/analysis/summary.hpp"

#include <algorithm>
#include <map>

#include "schema/ledger_store.hpp"
#include "tools/analysis/combined_peak.hpp"
#include "tools/analysis/failures.hpp"
#include "tools/analysis/growth.hpp"

namespace memtally {
namespace {

/// Stacks that differ only inside CUDA's runtime are one site.
class SiteList {
 public:
  explicit SiteList(Database& database) : database_(database) {}

  void add(StackId stack, Amount amount) { amounts_[read_stack(database_, stack)] += amount; }

  [[nodiscard]] std::vector<Site> largest_first() const {
    std::vector<Site> sites;
    sites.reserve(amounts_.size());
    for (const auto& [stack, amount] : amounts_) sites.push_back({amount, stack});
    std::ranges::stable_sort(sites, std::greater(), [](const Site& site) { return site.amount.bytes; });
    return sites;
  }

 private:
  Database& database_;
  std::map<Stack, Amount> amounts_;
};

Usage usage_of(Database& database, const Account& account, const ProcessSummary& process) {
  const std::vector<Bucket> timeline = read_timeline(database, account);
  SiteList at_peak(database);
  SiteList growing(database);
  for (const auto& [stack, site] : account.sites) {
    if (const Amount held = account.held_at_peak(site); held.bytes != 0) at_peak.add(stack, held);
    if (site.total.count < growth_windows || timeline.empty() || account.layer == Layer::statics) continue;
    const auto site_timeline = read_site_timeline(database, account, stack);
    if (const auto grown = growth_of(site, site_timeline, timeline.front().start, process.record.end)) {
      growing.add(stack, *grown);
    }
  }
  Usage usage{.peak_bytes = account.totals.peak_bytes,
              .peak_time = process.since_start(account.totals.peak_time),
              .total = account.totals.total,
              .live_at_end = account.totals.live,
              .peak_sites = at_peak.largest_first(),
              .growing = growing.largest_first(),
              .timeline = timeline};
  for (Bucket& bucket : usage.timeline) bucket.start = process.since_start(bucket.start);
  return usage;
}

DeviceSummary* find_device(ProcessSummary& process, DeviceId id) {
  const auto found =
      std::ranges::find(process.devices, id, [](const DeviceSummary& each) { return each.record.id; });
  return found != process.devices.end() ? &*found : nullptr;
}

Usage* place_of(const Account& account, ProcessSummary& process) {
  if (account.layer == Layer::pinned) return &process.pinned;
  if (account.layer == Layer::managed) return &process.managed;
  DeviceSummary* device = find_device(process, account.device);
  if (device == nullptr) return nullptr;
  if (account.layer == Layer::allocated) return &device->allocated;
  return account.layer == Layer::statics ? &device->statics : &device->imported;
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
  ProcessSummary process{.record = record, .warnings = read_notices(database, record.key)};
  for (const DeviceRecord& device : read_devices(database, record.key)) process.devices.push_back({device});

  Time last_allocation = 0;
  for (const Account& account : load_accounts(database, record.key)) {
    if (account.layer != Layer::statics)
      last_allocation = std::max(last_allocation, account.totals.last_allocation);
    if (Usage* usage = place_of(account, process)) {
      *usage = usage_of(database, account, process);
    } else if (account.layer == Layer::allocated) {
      process.warnings.push_back({"some memory is left out, because its GPU is unknown", true});
    }
  }

  std::map<StackId, Stack> stacks;
  const std::vector<FailureRecord> failures = read_failures(database, record.key);
  for (const FailureRecord& failure : failures) {
    DeviceSummary* device = find_device(process, failure.device);
    if (!stacks.contains(failure.stack)) stacks[failure.stack] = read_stack(database, failure.stack);
    Failure judged{.record = failure,
                   .stack = stacks[failure.stack],
                   .cause = cause_of(failure, device != nullptr ? device->record.capacity : 0),
                   .fatal = &failure == &failures.back() && was_fatal(failure, record, last_allocation)};
    judged.record.time = process.since_start(failure.time);
    (device != nullptr ? device->failures : process.failures).push_back(std::move(judged));
  }
  add_warnings(process);
  return process;
}

bool matches(const DeviceRecord& device, const std::string& wanted) {
  return wanted == std::to_string(device.id) ||
         (wanted.starts_with("GPU-") && device.uuid.starts_with(wanted));
}

/// False when nothing of the process is left.
bool keep_only_device(ProcessSummary& process, const std::string& wanted) {
  std::erase_if(process.devices,
                [&](const DeviceSummary& device) { return !matches(device.record, wanted); });
  return !process.devices.empty();
}

}  // namespace

bool ProcessSummary::complete() const { return std::ranges::none_of(warnings, &NoticeRecord::is_gap); }

std::uint64_t ProcessSummary::highest_peak() const {
  std::uint64_t peak = 0;
  for (const DeviceSummary& device : devices) peak = std::max(peak, device.allocated.peak_bytes);
  return peak;
}

const Failure* ProcessSummary::fatal_failure() const {
  for (const DeviceSummary& device : devices) {
    if (!device.failures.empty() && device.failures.back().fatal) return &device.failures.back();
  }
  return !failures.empty() && failures.back().fatal ? &failures.back() : nullptr;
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
    return std::pair(process.fatal_failure() != nullptr, process.highest_peak());
  });
}

JobSummary summarise(const Inputs& inputs, const Filter& filter) {
  JobSummary job;
  job.gaps = inputs.gaps;
  std::vector<const Input*> sources;
  const auto best = inputs.best_copies();
  bool pid_found = false;
  for (const Input& input : inputs.files) {
    input.read([&](Database& database) {
      for (const ProcessRecord& record : read_processes(database)) {
        if (filter.pid && record.identity.pid != *filter.pid) continue;
        if (best.at(record.identity.recording_id) != &input) continue;
        pid_found = true;
        ProcessSummary process = summarise_process(database, record);
        if (filter.device && !keep_only_device(process, *filter.device)) continue;
        job.processes.push_back(std::move(process));
        sources.push_back(&input);
      }
    });
  }
  if (job.processes.empty()) {
    throw Error(filter.pid && !pid_found
                    ? "no recorded process has the pid " + std::to_string(*filter.pid)
                    : "no recorded process used the GPU '" + filter.device.value_or("") + "'");
  }
  job.gpus = combine_by_gpu(job.processes, sources);
  std::ranges::stable_sort(job.processes, {}, [](const ProcessSummary& process) {
    return std::pair(process.record.identity.start, process.record.identity.recording_start);
  });
  return job;
}

}  // namespace memtally
