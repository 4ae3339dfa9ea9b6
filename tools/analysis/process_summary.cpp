#include "tools/analysis/process_summary.hpp"

#include <algorithm>

#include "schema/base/secrets.hpp"
#include "tools/analysis/failures.hpp"
#include "tools/analysis/footprint.hpp"
#include "tools/analysis/object_sizes.hpp"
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
  std::uint64_t shed = 0;
  for (const DeviceSummary& device : process.devices) shed += device.record.shed_launches;
  if (shed != 0) {
    process.warnings.push_back(
        {std::to_string(shed) + " launches came too fast to get a row of their own; the counts include them",
         false});
  }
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

  for (const Account& account : recording.accounts(record.key)) {
    if (account.layer == Layer::footprint) {
      add_footprint(context, account, process);
    } else if (Usage* usage = process.place_of(account.layer, account.device)) {
      *usage = usage_of(context, account);
      if (counts_objects(account.layer) && sites != Sites::at_peak)
        estimate_object_sizes(context, account, *process.device(account.device));
    } else if (account.layer == Layer::allocated) {
      process.warnings.push_back({"some memory is left out, because its GPU is unknown", true});
    }
  }

  set_ranges(recording, process, recording.range_names(record.key));
  if (sites != Sites::at_peak) add_launches_at_peak(recording, process);
  add_failures(stacks, process);
  note_unseen_allocators(process);
  add_warnings(process);
  return process;
}

}  // namespace memtally
