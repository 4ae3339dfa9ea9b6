#include "tools/analysis/process_summary.hpp"

#include "tools/analysis/owners.hpp"

#include <algorithm>

#include "schema/base/secrets.hpp"
#include "tools/analysis/at_refusal.hpp"
#include "tools/analysis/failures.hpp"
#include "tools/analysis/footprint.hpp"
#include "tools/analysis/frames.hpp"
#include "tools/analysis/growth/blind_spots.hpp"
#include "tools/analysis/growth/find_growth.hpp"
#include "tools/analysis/growth/read_steps.hpp"
#include "tools/analysis/phases.hpp"

namespace memtally {
namespace {

void add_footprint(const SummaryContext& context, const Account& account, ProcessSummary& process) {
  DeviceSummary* device = process.device(account.device);
  if (device == nullptr) return;
  device->footprint = {
      .peak_bytes = account.totals.peak_bytes,
      .peak_time = process.since_start(account.totals.peak_time),
      .at_end_bytes = account.totals.live.bytes,
      .estimated = device->record.source != SampleSource::process,
      .parts = parts_at(context.stacks, process.record.key, device->record, snapshot_at_peak),
      .timeline = timeline_of(context, account)};
  const auto is_context = [](const PartSummary& part) {
    return part.kind == PartKind::context && part.name == context_itself;
  };
  if (device->record.source == SampleSource::device &&
      std::ranges::none_of(device->footprint->parts, is_context)) {
    process.warnings.push_back({"the size of the context on GPU " + std::to_string(account.device) +
                                " could not be measured, so the footprint leaves it out"});
  }
}

/// The footprint knows only the library that called the driver. Where all its sites are Numba's, it gets that
/// name.
void name_numba_in_footprint(DeviceSummary& device) {
  if (!device.footprint || device.allocated.owned_by(numba).count == 0 ||
      device.allocated.owned_by(cuda_python).count != 0)
    return;
  for (PartSummary& part : device.footprint->parts) {
    if (part.kind == PartKind::allocated && part.name == cuda_python) part.name = numba;
  }
}

/// Warns of each allocator whose library holds memory on a GPU where none of its blocks was recorded.
void note_unseen_allocators(ProcessSummary& process) {
  for (const AllocatorTraits& allocator : known_allocators()) {
    const auto is_unseen_on = [&](const DeviceSummary& device) {
      return !device.has_pool(allocator) &&
             device.allocated.owned_by(std::string(allocator.owner)).count != 0;
    };
    if (!allocator.hint_when_unseen.empty() && std::ranges::any_of(process.devices, is_unseen_on))
      process.warnings.push_back({std::string(allocator.hint_when_unseen)});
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
  if (record.is_attached)
    process.warnings.push_back(
        {"what the process took before the attach shows only in the footprint; the other figures count what "
         "it took since"});
  std::uint64_t shed = 0;
  for (const DeviceSummary& device : process.devices) shed += device.record.shed_launches;
  if (shed != 0) {
    process.warnings.push_back(
        {std::to_string(shed) + " launches came too fast to get a row of their own; the counts include them",
         false});
  }
}

/// Returns the time of the last block or launch. What follows it is tidying up, and none of the program's own
/// work.
Time last_work_of(const Recording& recording, const ProcessRecord& record,
                  const std::vector<Account>& accounts) {
  Time last = record.identity.start;
  for (const Activity& launch : recording.launches_around(record.key, ~Time{0}, 1)) last = launch.start;
  for (const Account& account : accounts) {
    if (has_blocks(account.layer) && account.layer != Layer::statics)
      last = std::max(last, account.totals.last_allocation);
  }
  return last;
}

/// A script's tensors are freed when its main function returns, and in formats 1 and 2 also by Python's
/// shutdown. That is none of the program's work, so the idle peak is taken from the timeline up to the last
/// block.
void leave_out_final_frees(DeviceSummary& device) {
  Usage& idle = device.idle;
  if (!device.in_use || idle.peak_time <= device.in_use->last_allocation) return;
  if (std::ranges::none_of(device.in_use->peak_sites,
                           [](const Site& site) { return std::ranges::any_of(site.stack, is_python); }))
    return;
  const auto after =
      std::ranges::upper_bound(idle.timeline, device.in_use->last_allocation, {}, &Bucket::start);
  idle.peak_bytes = 0;
  for (auto bucket = idle.timeline.begin(); bucket != after; ++bucket) {
    // The last of these buckets may reach into the shutdown.
    const std::uint64_t bytes = bucket + 1 != after ? bucket->high : bucket->low;
    if (bytes > idle.peak_bytes) std::tie(idle.peak_bytes, idle.peak_time) = std::pair(bytes, bucket->start);
  }
}

void add_verdicts(const SummaryContext& context, const std::vector<Account>& accounts,
                  ProcessSummary& process) {
  const ProcessRecord& record = process.record;
  std::ranges::for_each(process.devices, leave_out_final_frees);
  std::ranges::for_each(process.devices, name_numba_in_footprint);
  const Time last_work = process.last_work = last_work_of(context.stacks.recording(), record, accounts);
  const bool has_framework = std::ranges::any_of(process.devices, &DeviceSummary::has_caching_pool);
  // XLA waits for ten seconds before it refuses a block, which is no pause of the program's.
  process.steps = read_steps(context.stacks, record, has_framework, last_work,
                             process.ended_out_of_memory ? last_work : record.end);
  process.blind_spots = blind_spots_of(process, record.work);

  std::vector<const Account*> judged;
  judged.reserve(accounts.size());
  for (const Account& account : accounts) judged.push_back(&account);
  const Failure* fatal = process.fatal_failure();
  RunEnd end{record.first_format < 2 ? last_work - std::min(last_work, record.identity.recording_start)
                                     : record.work,
             last_work};
  if (fatal != nullptr) end = end_at(record, fatal->record);
  const bool needs_growth = context.sites != Sites::at_peak || fatal != nullptr;
  std::vector<Growth> growing =
      needs_growth ? find_growth(context, process, judged, end, true) : std::vector<Growth>();
  explain_refusals(context, process, judged, growing);
  place_growth(process, std::move(growing));
}

}  // namespace

ProcessSummary summarise_process(const Recording& recording, const ProcessRecord& record, Sites sites) {
  StackReader stacks(recording);
  const SummaryContext context{stacks, record, sites};
  ProcessSummary process{.record = record, .warnings = recording.notices(record.key)};

  // Earlier releases and other tools stored the command line as it was.
  process.record.identity.command = mask_secrets_in_command(record.identity.command);
  for (const DeviceRecord& device : recording.devices(record.key))
    process.devices.push_back({.record = device, .pools = recording.pool_names(record.key, device.id)});

  const std::vector<Account> accounts = recording.accounts(record.key);
  for (const Account& account : accounts) {
    if (account.layer == Layer::footprint) {
      add_footprint(context, account, process);
    } else if (account.layer == Layer::earlier_frees) {
      process.earlier_frees = timeline_of(context, account);
    } else if (Usage* usage = process.place_of(account.layer, account.device)) {
      *usage = usage_of(context, account);
    } else if (account.layer == Layer::allocated) {
      process.warnings.push_back({"some memory is left out, because its GPU is unknown", true});
    }
  }

  set_ranges(recording, process, recording.range_names(record.key));
  if (sites != Sites::at_peak) add_launches_at_peak(recording, process);
  add_failures(stacks, process);
  for (const SharedBlockRecord& block : recording.shared_blocks(record.key))
    process.shared_blocks.emplace_back(block, stacks.read(block.stack));
  process.has_invalid_frees = !recording.invalid_frees(record.key).empty();
  note_unseen_allocators(process);
  add_warnings(process);
  add_verdicts(context, accounts, process);
  return process;
}

}  // namespace memtally
