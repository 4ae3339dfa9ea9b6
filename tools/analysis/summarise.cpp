// Puts the summary of a job together.
#include "tools/analysis/summarise.hpp"

#include <algorithm>

#include "schema/base/secrets.hpp"
#include "schema/store/footprint_store.hpp"
#include "schema/store/ranges_store.hpp"
#include "tools/analysis/advice.hpp"
#include "tools/analysis/choice.hpp"
#include "tools/analysis/combined_peak.hpp"
#include "tools/analysis/failures.hpp"
#include "tools/analysis/footprint.hpp"
#include "tools/analysis/holders.hpp"
#include "tools/analysis/leaks.hpp"
#include "tools/analysis/narrow.hpp"
#include "tools/analysis/object_sizes.hpp"
#include "tools/analysis/owners.hpp"
#include "tools/analysis/phases.hpp"
#include "tools/open/job_gaps.hpp"
#include "tools/open/progress.hpp"

namespace memtally {
namespace {

void add_footprint(const Books& books, const Account& account, ProcessSummary& process) {
  DeviceSummary* device = process.device(account.device);
  if (device == nullptr) return;
  device->footprint = {.peak_bytes = account.totals.peak_bytes,
                       .peak_time = process.since_start(account.totals.peak_time),
                       .at_end_bytes = account.totals.live.bytes,
                       .estimated = device->record.source != SampleSource::process,
                       .parts = parts_at(books.stacks, process.record.key, device->record, moment_of_peak),
                       .timeline = timeline_of(books, account)};
  const auto is_context = [](const PartSummary& part) {
    return part.kind == PartKind::context && part.name == context_itself;
  };
  if (device->record.source == SampleSource::device &&
      std::ranges::none_of(device->footprint->parts, is_context)) {
    process.warnings.push_back({"the size of the context on GPU " + std::to_string(account.device) +
                                " could not be measured, so the footprint leaves it out"});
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
         "memtally/python, beside libmemtally.so, on the PYTHONPATH, where memtally run puts it"});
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

ProcessSummary summarise_process(StackReader& stacks, const ProcessRecord& record, Sites sites) {
  Database& database = stacks.database();
  const Books books{stacks, record, sites};
  ProcessSummary process{.record = record, .warnings = read_notices(database, record.key)};
  std::erase_if(process.warnings, [](const NoticeRecord& notice) { return is_job_notice(notice.message); });
  // Earlier releases and other tools stored the command line as it was.
  process.record.identity.command = mask_secrets_in_command(record.identity.command);
  for (const DeviceRecord& device : read_devices(database, record.key))
    process.devices.push_back({.record = device, .pools = read_pool_names(database, record.key, device.id)});

  for (const Account& account : load_accounts(database, record.key)) {
    if (account.layer == Layer::footprint) {
      add_footprint(books, account, process);
    } else if (Usage* usage = process.place_of(account.layer, account.device)) {
      *usage = usage_of(books, account);
      if (counts_objects(account.layer) && sites != Sites::at_peak)
        estimate_object_sizes(books, account, *process.device(account.device));
    } else if (account.layer == Layer::allocated) {
      process.warnings.push_back({"some memory is left out, because its GPU is unknown", true});
    }
  }

  set_ranges(database, process, load_range_names(database, record.key));
  if (sites != Sites::at_peak) add_launches_at_peak(database, process);
  add_failures(stacks, process);
  note_closed_frameworks(process);
  add_warnings(process);
  return process;
}

std::vector<ProcessSummary> summarise_whole_runs(const Inputs& inputs, Sites sites) {
  std::vector<ProcessSummary> all;
  const auto best = inputs.best_copies();
  Progress progress("Reading processes", best.size());
  for (const Input& input : inputs.files) {
    const auto source = std::make_shared<const Input>(input);
    input.read([&](Database& database) {
      for (const ProcessRecord& record : read_processes(database)) {
        if (best.at(record.identity.recording_id) != &input) continue;
        StackReader stacks(database);
        all.push_back(summarise_process(stacks, record, sites));
        all.back().source = source;
        progress.step();
      }
    });
  }
  return all;
}

/// A process with no time in the window is not shown, but may be the one that fills the GPU.
void add_growth_outside_window(std::vector<ProcessSummary>& processes) {
  for (ProcessSummary& process : processes) {
    if (process.window) continue;
    process.source->read([&](Database& database) {
      StackReader stacks(database);
      process.devices = summarise_process(stacks, process.record, Sites::notable).devices;
    });
  }
}

}  // namespace

JobSummary summarise(const Inputs& inputs, const Filter& filter, Sites sites) {
  // Advice and warnings rest on the peak of the whole run. All other sites are those of the window.
  std::vector<ProcessSummary> all =
      summarise_whole_runs(inputs, filter.narrows_time() ? Sites::at_peak : sites);
  identify_holders(all);
  add_advice(all);
  check_choice(all, filter);
  if (filter.narrows_time()) {
    narrow(all, filter, sites);
    add_growth_outside_window(all);
  }
  judge_growth(all);

  // This comes last, since the processes that it leaves out may be those that fill the GPU.
  keep_chosen(all, filter);
  JobSummary job{.processes = std::move(all), .gpus = {}, .gaps = inputs.gaps};
  // Whoever chooses one process does not ask about the rest of its job.
  if (!filter.pid) std::ranges::move(find_job_gaps(inputs), std::back_inserter(job.gaps));
  job.gpus = combine_by_gpu(job.processes);
  std::ranges::stable_sort(job.processes, {}, [](const ProcessSummary& process) {
    return std::pair(process.record.identity.start, process.record.identity.recording_start);
  });
  return job;
}

}  // namespace memtally
