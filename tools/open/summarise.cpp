// Opens each file of a job in turn, and hands it to the analysis.
#include "tools/open/summarise.hpp"

#include <algorithm>
#include <iterator>

#include "tools/analysis/advice.hpp"
#include "tools/analysis/choice.hpp"
#include "tools/analysis/combined_peak.hpp"
#include "tools/analysis/holders.hpp"
#include "tools/analysis/leaks.hpp"
#include "tools/analysis/narrow.hpp"
#include "tools/analysis/process_summary.hpp"
#include "tools/analysis/shared_memory.hpp"
#include "tools/open/job_gaps.hpp"
#include "tools/open/progress.hpp"

namespace memtally {
namespace {

std::vector<ProcessSummary> summarise_whole_runs(const Inputs& inputs, Sites sites) {
  std::vector<ProcessSummary> all;
  const auto best = inputs.best_copies();
  Progress progress("Reading processes", best.size());
  for (const Input& input : inputs.files) {
    const auto source = std::make_shared<const Input>(input);
    input.read([&](const Recording& recording) {
      for (const ProcessRecord& record : recording.processes()) {
        if (best.at(record.identity.recording_id) != &input) continue;
        ProcessSummary& process = all.emplace_back(summarise_process(recording, record, sites));
        process.source = source;
        std::erase_if(process.warnings,
                      [](const NoticeRecord& notice) { return is_job_notice(notice.message); });
        progress.step();
      }
    });
  }
  return all;
}

/// A window's sites come from its own replay. Ranges also need the whole run's growth, which may lie between
/// them.
Sites sites_for_whole_runs(const Filter& filter, Sites wanted) {
  if (filter.range) return std::min(wanted, Sites::notable);
  return filter.narrows_time() ? Sites::at_peak : wanted;
}

/// Replaces the figures of whole runs with those of the filter's window of time.
void narrow_to_window(std::vector<ProcessSummary>& processes, const Filter& filter, Sites sites) {
  if (filter.from > filter.to.value_or(~Time{0})) throw Error("--from is later than --to");
  // A replay reads every event, so the processes that cannot matter are dropped first.
  keep_chosen_and_neighbours(processes, filter);
  for (ProcessSummary& process : processes) {
    process.source->read([&](const Recording& recording) {
      Progress progress("Replaying", process.record.events);
      narrow_process(recording, process, filter, sites, [&] { progress.step(); });
    });
  }
  check_window(processes, filter);
  // A process with no time in the window is not shown, but its growth may be what fills the GPU.
  for (ProcessSummary& process : processes) {
    if (process.window) continue;
    process.source->read([&](const Recording& recording) {
      process.devices = summarise_process(recording, process.record, Sites::notable).devices;
    });
  }
}

void read_blocks_from(const RecordingSource& source, const BlockVisitor& visit) {
  source.read([&](const Recording& recording) { recording.for_each_allocated_block(visit); });
}

}  // namespace

JobSummary summarise(const Inputs& inputs, const Filter& filter, Sites sites) {
  // Advice and warnings rest on the peak of the whole run. All other sites are those of the window.
  std::vector<ProcessSummary> all = summarise_whole_runs(inputs, sites_for_whole_runs(filter, sites));
  identify_holders(all);
  find_shared_memory(all);
  add_advice(all);
  check_choice(all, filter);
  if (filter.narrows_time()) narrow_to_window(all, filter, sites);
  add_forecasts(all);
  // This comes last, since the processes that it leaves out may be those that fill the GPU.
  keep_chosen(all, filter);

  JobSummary job{.processes = std::move(all), .gpus = {}, .gaps = inputs.gaps};
  // A user who chooses one process is not asking whether the rest of its job is there.
  if (!filter.pid) std::ranges::move(find_job_gaps(inputs), std::back_inserter(job.gaps));
  job.gpus = combine_by_gpu(job.processes, read_blocks_from);
  std::ranges::stable_sort(job.processes, {}, [](const ProcessSummary& process) {
    return std::pair(process.record.identity.start, process.record.identity.recording_start);
  });
  return job;
}

}  // namespace memtally
