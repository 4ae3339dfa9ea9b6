#include "tools/analysis/budget.hpp"

#include <algorithm>

namespace memtally {
namespace {

std::optional<std::uint64_t> peak_of(const DeviceSummary& device, Layer layer) {
  if (layer == Layer::allocated) return device.allocated.peak_bytes;
  if (layer == Layer::in_use) return device.in_use ? std::optional(device.in_use->peak_bytes) : std::nullopt;
  return device.footprint ? std::optional(device.footprint->peak_bytes) : std::nullopt;
}

std::string who(const ProcessSummary& process) {
  return "pid " + std::to_string(process.record.identity.pid);
}

void hold_to(const JobSummary& job, Layer layer, std::uint64_t limit, Verdict& verdict) {
  const std::string lack = layer == Layer::in_use ? "no in-use layer" : "no footprint";
  const std::size_t remarks = verdict.exceeded.size() + verdict.doubts.size();
  std::optional<Verdict::Measure> closest;
  for (const ProcessSummary& process : job.processes) {
    for (const DeviceSummary& device : process.devices) {
      const auto bytes = peak_of(device, layer);
      // A helper process that took nothing needs no such layer.
      if (!bytes && device.allocated.peak_bytes != 0)
        verdict.doubts.push_back(who(process) + " has " + lack + " on GPU " +
                                 std::to_string(device.record.id));
      if (!bytes) continue;
      const Verdict::Measure measure{
          &process, &device, layer, limit, *bytes, layer == Layer::footprint && device.footprint->estimated};
      if (*bytes > limit) verdict.exceeded.push_back(measure);
      if (!closest || *bytes > closest->bytes) closest = measure;
    }
  }
  if (closest && closest->bytes <= limit) verdict.kept.push_back(*closest);
  if (!closest && layer != Layer::allocated && remarks == verdict.exceeded.size() + verdict.doubts.size())
    verdict.doubts.push_back("the recording has " + lack);
}

}  // namespace

Verdict judge(const JobSummary& job, const Budget& budget) {
  Verdict verdict{.doubts = job.gaps};
  for (const ProcessSummary& process : job.processes) {
    for (const NoticeRecord& warning : process.warnings) {
      if (warning.is_gap) verdict.doubts.push_back(who(process) + " is incomplete: " + warning.message);
    }
    if (process.record.ended != Ended::exit)
      verdict.doubts.push_back(
          who(process) + (process.record.ended == Ended::running ? " is still running" : " was cut short"));
  }
  for (const auto& [layer, limit] : budget.limits) hold_to(job, layer, limit, verdict);
  if (budget.forbids_growth) verdict.growing = find_leaks(job, budget.suppressions).growing;
  return verdict;
}

}  // namespace memtally
