#include "tools/open/replays.hpp"

#include <fmt/format.h>

#include "tools/analysis/details/details.hpp"
#include "tools/analysis/fit/job_fit.hpp"
#include "tools/analysis/fit/scaling.hpp"
#include "tools/analysis/roles/at_peak.hpp"
#include "tools/open/progress.hpp"

namespace memtally {
namespace {

void with_stacks(const ProcessSummary& process, const std::function<void(StackReader&)>& work) {
  process.source->read([&](const Recording& recording) {
    StackReader stacks(recording);
    work(stacks);
  });
}

/// A process on one GPU. The numbers are indices into a job's processes, and into that process's devices.
using Placement = std::pair<std::size_t, std::size_t>;

/// Returns the GPUs on which a job allocated, in an order that another run of the job has too.
std::vector<Placement> placements_in(const JobSummary& job) {
  std::vector<Placement> placements;
  for (std::size_t i = 0; i < job.processes.size(); ++i) {
    for (std::size_t k = 0; k < job.processes[i].devices.size(); ++k) {
      if (job.processes[i].devices[k].allocated.total.count != 0) placements.emplace_back(i, k);
    }
  }
  std::ranges::stable_sort(placements, {},
                           [&](Placement place) { return job.processes[place.first].record.identity.rank; });
  return placements;
}

SizedRun sized_run_at(const SizedJob& sized, Placement place) {
  const ProcessSummary& process = sized.job.processes[place.first];
  if (process.record.is_attached)
    throw Error("there is nothing to predict from: one of the recordings began at an attach");
  SizedRun run;
  with_stacks(process, [&](StackReader& stacks) {
    Progress progress("Replaying", process.record.events);
    run =
        read_sized_run(stacks, process, process.devices[place.second], sized.size, [&] { progress.step(); });
  });
  return run;
}

void add_unused(StackReader& stacks, ProcessSummary& process) {
  if (!stacks.recording().has_feature(process.record.key, Feature::uses)) return;
  std::string_view reason;
  for (DeviceSummary& device : process.devices) {
    if (const std::string_view why = why_unused_is_unknown(process, device); !why.empty()) {
      reason = why;
    } else {
      device.unused = unused_memory_on(stacks, process, device);
    }
  }
  if (!reason.empty())
    process.warnings.push_back({fmt::format("unused memory is unknown, since {}", reason)});
}

void add_details(StackReader& stacks, ProcessSummary& process) {
  process.invalid_frees = invalid_frees_of(stacks, process);
  process.migrations = migrations_of(stacks, process);
  process.pinned_cache = pinned_cache_of(stacks, process);
  add_unused(stacks, process);
  if (process.migrations && process.record.detail_until)
    process.warnings.push_back({"migrations are counted only until the recording reached --max-size"});
}

}  // namespace

void add_brief_replays(ProcessSummary& process) {
  with_stacks(process, [&](StackReader& stacks) {
    add_details(stacks, process);
    for (DeviceSummary& device : process.devices) {
      device.roles = roles_at_peak(stacks, process, device);
      if (!process.window && !device.fit) device.fit = brief_fit_of(stacks, process, device);
    }
  });
}

void add_replays_for_page(JobSummary& job) {
  // Trying every setting on this many events takes about two seconds.
  constexpr std::uint64_t most_events = 2'000'000;
  for (ProcessSummary& process : job.processes) {
    if (!process.window && !process.record.is_attached &&
        process.record.events <= most_events / job.processes.size()) {
      with_stacks(process, [&](StackReader& stacks) {
        for (DeviceSummary& device : process.devices)
          device.fit = fit_of(stacks, process, device, std::nullopt, [] {});
      });
    }
    add_brief_replays(process);
  }
}

void add_fits(JobSummary& job, std::optional<std::uint64_t> card) {
  Progress all("Replaying processes", job.processes.size());
  for (ProcessSummary& process : job.processes) {
    with_stacks(process, [&](StackReader& stacks) {
      for (DeviceSummary& device : process.devices) {
        Progress progress("Replaying", process.record.events);
        if (!device.fit && !process.record.is_attached)
          device.fit = fit_of(stacks, process, device, card, [&] { progress.step(); });
      }
    });
    all.step();
  }
  if (card) allow_for_shared_gpus(job, *card);
}

void add_predicted_fits(const SizedJob& smaller, SizedJob& larger, std::optional<std::uint64_t> size,
                        std::optional<std::uint64_t> card) {
  const std::vector<Placement> small_places = placements_in(smaller.job);
  const std::vector<Placement> large_places = placements_in(larger.job);
  if (small_places.empty() || large_places.empty())
    throw Error("there is nothing to predict from: one of the recordings took no GPU memory");
  if (small_places.size() != large_places.size()) {
    throw Error(
        fmt::format("the two recordings are of different jobs: counting each process on each GPU, one has {} "
                    "and the other {}",
                    small_places.size(), large_places.size()));
  }
  for (std::size_t i = 0; i < large_places.size(); ++i) {
    const auto [process, device] = large_places[i];
    larger.job.processes[process].devices[device].fit = predicted_fit(
        sized_run_at(smaller, small_places[i]), sized_run_at(larger, large_places[i]), size, card);
  }
  add_fits(larger.job, card);
}

}  // namespace memtally
