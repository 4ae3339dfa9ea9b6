#include "tools/analysis/fit/job_fit.hpp"

#include <algorithm>

namespace memtally {

JobFit job_fit_of(const JobSummary& job) {
  JobFit result;
  for (const ProcessSummary& process : job.processes) {
    for (const DeviceSummary& device : process.devices) {
      if (!device.fit) continue;
      result.members.push_back({&process, &device, &*device.fit});
      for (const FitOption& option : device.fit->options) {
        if (!option.largest_size) continue;
        std::uint64_t& size =
            result.largest_sizes.try_emplace(option.setting, *option.largest_size).first->second;
        size = std::min(size, *option.largest_size);
      }
    }
  }
  std::ranges::stable_sort(result.members, std::greater(), [](const JobFit::Member& member) {
    return std::tuple(member.as_it_ran().fits == false, !member.as_it_ran().fits.has_value(),
                      member.as_it_ran().needs);
  });
  if (job.began_at_attach() && (result.members.empty() || result.members.front().as_it_ran().fits != false)) {
    result.doubt = "the blocks from before the attach are not known. Record the whole job with memtally run";
    return result;
  }
  if (result.members.empty()) {
    result.doubt = job.complete() ? "the recording shows no use of a GPU" : "the recording is incomplete";
    return result;
  }
  result.fits = result.members.front().as_it_ran().fits;
  result.doubt = result.members.front().fit->doubt;
  if (result.fits == true && !job.complete()) {
    result.fits.reset();
    result.doubt = "the recording is incomplete";
  }
  return result;
}

void allow_for_shared_gpus(JobSummary& job, std::uint64_t card) {
  struct Tenant {
    const ProcessRecord& process;
    Fit& fit;
  };
  std::map<std::string, std::vector<Tenant>> gpus;
  for (ProcessSummary& process : job.processes) {
    for (DeviceSummary& device : process.devices) {
      if (device.fit) gpus[device.record.uuid].push_back({process.record, *device.fit});
    }
  }
  for (auto& [uuid, tenants] : gpus) {
    for (Tenant& tenant : tenants) {
      // A cache gives nothing back for the sake of another process, so each neighbour counts with all that it
      // took.
      std::uint64_t others = 0;
      for (const Tenant& other : tenants) {
        const bool overlaps = other.process.identity.recording_start < tenant.process.end &&
                              tenant.process.identity.recording_start < other.process.end;
        if (&other != &tenant && overlaps)
          others += other.fit.options_asked_for().front().reserved_peak + other.fit.outside_cache;
      }
      bool is_in_doubt = false;
      for (FitOption& option : tenant.fit.predicted ? tenant.fit.predicted->options : tenant.fit.options) {
        if (option.fits != true || option.needs + others <= card || others == 0) continue;
        option.fits.reset();
        is_in_doubt = true;
      }
      if (is_in_doubt)
        tenant.fit.doubt =
            "it would fit alone, but other processes of the job used the same GPU at the same time";
    }
  }
}

}  // namespace memtally
