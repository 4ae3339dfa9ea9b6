#include "tools/analysis/budget.hpp"

#include <algorithm>

#include "schema/ledger/spelling.hpp"
#include "tools/analysis/growth/replacement.hpp"
#include "tools/analysis/library_calls.hpp"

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

void compare_with_baseline(const JobSummary& job, const Budget& budget, Verdict& verdict) {
  const JobSummary& baseline = *budget.baseline;
  const auto is_whole_run = [](const ProcessSummary& process) {
    return process.record.ended == Ended::exit && !process.ended_out_of_memory && !process.record.is_attached;
  };
  // The peaks of such a baseline are too low, so an increase over them proves nothing.
  if (!baseline.complete() || !std::ranges::all_of(baseline.processes, is_whole_run)) {
    verdict.doubts.emplace_back(
        "the baseline is incomplete, was cut short or ran out of memory, or began at an attach");
    return;
  }
  const Difference difference = compare(baseline, job);
  for (const Difference::OfLayer& each : difference.layers) {
    if (each.layer != Layer::footprint && each.layer != Layer::allocated && each.layer != Layer::in_use)
      continue;
    if (!each.peak.is_known()) {
      if (each.peak.before)
        verdict.doubts.push_back("only the baseline has the layer " + std::string(name_of(each.layer)));
      continue;
    }
    const auto& [share, bytes] = budget.max_increase;
    const auto site = std::ranges::find_if(difference.sites, [&](const Difference::OfSite& changed) {
      return changed.layer == each.layer && changed.at_peak.difference() > 0;
    });
    const double allowed =
        share ? std::clamp(*share * static_cast<double>(*each.peak.before), 0.0, largest_safe_amount) : 0;
    verdict.compared.push_back({each.layer, each.peak, share ? static_cast<std::uint64_t>(allowed) : bytes,
                                site != difference.sites.end() ? site->stack : nullptr});
  }
}

/// A process that was killed had no chance to free anything, and no program can free what a library keeps for
/// itself.
bool is_leftover(const Finding& finding) {
  return !counts_objects(finding.layer) && finding.process->record.ended == Ended::exit &&
         !library_call_of(*finding.stack).is_kept_by_library;
}

}  // namespace

bool Verdict::failed() const {
  return !exceeded.empty() || fit.fits == false || !starved.empty() || !leaks.growing.empty() ||
         !leaks.live_at_end.empty() || std::ranges::any_of(compared, &Comparison::is_over);
}

Verdict judge(const JobSummary& job, const Budget& budget) {
  Verdict verdict{.doubts = job.gaps};
  for (const ProcessSummary& process : job.processes) {
    for (const NoticeRecord& warning : process.warnings) {
      if (warning.is_gap) verdict.doubts.push_back(who(process) + " is incomplete: " + warning.message);
    }
    if (process.ended_out_of_memory && (!process.window || process.fatal_failure() != nullptr))
      verdict.starved.push_back(&process);
    const bool is_about_whole_run =
        !budget.limits.empty() || budget.baseline != nullptr || budget.forbids_leftovers;
    if (process.record.is_attached && is_about_whole_run)
      verdict.doubts.push_back(who(process) + " was recorded only from an attach on");
    if (budget.forbids_growth && still_replaces_blocks(process))
      verdict.doubts.push_back(who(process) + " was still freeing blocks from before the attach");
    if (process.record.ended != Ended::exit && process.record.ended != Ended::detached)
      verdict.doubts.push_back(
          who(process) + (process.record.ended == Ended::running ? " is still running" : " was cut short"));
  }
  for (const auto& [layer, limit] : budget.limits) hold_to(job, layer, limit, verdict);
  if (budget.card) {
    verdict.card = budget.card;
    verdict.fit = job_fit_of(job);
    if (!verdict.fit.fits)
      verdict.doubts.push_back("whether it fits cannot be told, since " + verdict.fit.doubt);
  }
  if (budget.baseline != nullptr) compare_with_baseline(job, budget, verdict);
  verdict.leaks = find_leaks(job, budget.suppressions, true);
  std::erase_if(verdict.leaks.live_at_end,
                [&](const Finding& finding) { return !budget.forbids_leftovers || !is_leftover(finding); });
  if (budget.forbids_growth) {
    verdict.blind_spots = blind_spots_in(job);
  } else {
    verdict.leaks.growing.clear();
  }
  return verdict;
}

}  // namespace memtally
