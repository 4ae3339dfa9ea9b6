#include "tools/analysis/fit/standing.hpp"

#include <fmt/ranges.h>

namespace memtally {
namespace {

/// Returns the owner of a cache that holds over a tenth of the allocated peak, but whose blocks were not
/// recorded.
std::string unseen_cache_on(const DeviceSummary& device) {
  for (const AllocatorTraits& allocator : known_allocators()) {
    if (!allocator.caches || device.has_pool(allocator) || device.record.pools != 0) continue;
    std::string owner(allocator.owner);
    if (device.allocated.owned_by(owner).bytes > device.allocated.peak_bytes / 10) return owner;
  }
  return "";
}

/// Returns why the replay itself cannot be trusted, or "". The bounds are corrected to what still holds.
std::string flaw_in_replay(const CacheTrace& trace, const ProcessSummary& process,
                           const DeviceSummary& device, Fit& fit) {
  if (!process.complete()) {
    fit.least_need = 0;
    return "the recording is incomplete";
  }
  if (const std::string owner = unseen_cache_on(device); !owner.empty()) {
    fit.least_need -= std::min(fit.least_need, device.allocated.owned_by(owner).bytes);
    return "memtally cannot see how much of " + owner + " the job used";
  }
  if (process.record.detail_until && trace.cache.kind != CacheKind::none) {
    // The peak of the whole run is still exact, although it may count some of the other allocations.
    const Usage& usage = trace.allocator != nullptr ? device.innermost_layer() : device.allocated;
    fit.least_need = std::max(fit.least_need, usage.peak_bytes + fit.outside_cache - trace.other_allocations);
    return "the recording reached --max-size, so only its first part could be replayed";
  }
  if (fit.model_error > max_model_error)
    return fmt::format("the model of {} misses the recorded reserve by {:.0f}%", fit.cache,
                       100 * fit.model_error.value_or(0));
  return "";
}

std::string why_run_is_unfinished(const ProcessSummary& process) {
  if (process.ended_out_of_memory) return "the run ended out of memory, and may have needed more later";
  if (process.record.ended == Ended::running) return "the process is still running";
  return process.record.ended == Ended::cut_short ? "the run was cut short, and may have needed more later"
                                                  : "";
}

void add_assumptions(const CacheTrace& trace, const ProcessSummary& process, const DeviceSummary& device,
                     std::vector<std::string>& notes) {
  if (trace.allocator != nullptr && !process.counts_streams())
    notes.emplace_back("This recording does not give the streams of blocks, so one stream is assumed.");
  if (trace.allocator != nullptr && trace.cache.kind == CacheKind::arena)
    notes.push_back(fmt::format("This assumes that {} lets the arena take the smallest cache.",
                                trace.allocator->limit_setting));
  if (!trace.ignored_settings.empty())
    notes.push_back(
        fmt::format("The model does not follow the setting {}.", fmt::join(trace.ignored_settings, ",")));
  if (!device.footprint)
    notes.emplace_back("The recording has no footprint, so the figures leave out the context and the code.");
  if (process.managed.peak_bytes != 0)
    notes.emplace_back("Managed memory counts only as far as it lay on the GPU.");
  if (process.record.exit_status.value_or(0) != 0 && !process.ended_out_of_memory)
    notes.push_back(fmt::format("The process exited with status {}, so it may not have done all its work.",
                                process.record.exit_status.value_or(0)));
}

}  // namespace

void judge_standing(const CacheTrace& trace, const ProcessSummary& process, const DeviceSummary& device,
                    Fit& fit) {
  const std::string unfinished = why_run_is_unfinished(process);
  if (unfinished.empty() && device.footprint && process.complete())
    fit.most_need = device.footprint->peak_bytes;
  fit.doubt = flaw_in_replay(trace, process, device, fit);
  if (!fit.doubt.empty()) {
    fit.standing = Fit::Standing::rough;
  } else if (!unfinished.empty()) {
    fit.standing = Fit::Standing::lower_bound;
    fit.doubt = unfinished;
  } else if (!device.footprint) {
    fit.doubt = "the recording does not tell what the context and the code take";
  }
  add_assumptions(trace, process, device, fit.notes);
}

}  // namespace memtally
