#include "tools/analysis/growth/find_growth.hpp"

#include <algorithm>

#include "tools/analysis/frames.hpp"
#include "tools/analysis/growth/cache_growth.hpp"
#include "tools/analysis/growth/kept_blocks.hpp"
#include "tools/analysis/growth/object_sizes.hpp"
#include "tools/analysis/growth/overhead_growth.hpp"
#include "tools/analysis/growth/replacement.hpp"
#include "tools/analysis/library_calls.hpp"
#include "tools/analysis/owners.hpp"

namespace memtally {
namespace {

const char* object_noun(Layer layer) {
  if (layer == Layer::graphs) return "instantiated graph";
  if (layer == Layer::modules) return "loaded module";
  return layer == Layer::streams ? "stream" : "event";
}

/// Sets the kind of growth in the layers of objects, and where a library took the memory.
void name_holder(Growth& growth) {
  const LibraryCall call = library_call_of(growth.members.front().stack);
  if (growth.kind != GrowthKind::kept_blocks) return;
  if (!call.creates.empty()) {
    growth.kind = GrowthKind::objects;
    growth.holder = call.creates;
  } else if (counts_objects(growth.layer)) {
    growth.kind = GrowthKind::objects;
    growth.holder = object_noun(growth.layer);
    growth.holder_count = growth.site.amount.count;
  } else if (call.name == cublas_workspace) {
    // PyTorch keeps one for each stream that has multiplied matrices.
    growth.kind = GrowthKind::tied_to_streams;
    growth.holder = "stream";
    growth.holder_count = growth.site.amount.count;
  }
}

/// Events take no GPU memory, and frameworks let a few hundred pile up before they reclaim them.
bool is_few_events(const Growth& growth) {
  constexpr std::uint64_t through_a_package = 100;
  constexpr std::uint64_t within_a_framework = 1000;
  const Stack& stack = growth.members.front().stack;
  if (growth.layer != Layer::events || (!stack.empty() && is_user_code(stack.front()))) return false;
  const bool is_asked_for = std::ranges::any_of(stack, is_user_code) && owner_of(stack) != xla_arena;
  return growth.site.amount.count < (is_asked_for ? through_a_package : within_a_framework);
}

bool has_same_line(const Growth& one, const Growth& other) {
  return !one.site.stack.empty() && !other.site.stack.empty() &&
         leading_frame(one.site.stack) == leading_frame(other.site.stack);
}

/// Removes growth that is only another view of growth that is already listed.
void drop_echoes(std::vector<Growth>& growing) {
  std::vector<Growth> causes;
  std::ranges::copy_if(growing, std::back_inserter(causes), [](const Growth& growth) {
    if (growth.layer == Layer::in_use && has_label(growth.members.front().stack)) return true;
    return growth.layer == Layer::allocated &&
           (growth.kind == GrowthKind::objects || growth.kind == GrowthKind::outgrown_segments);
  });
  std::erase_if(growing, [&](const Growth& growth) {
    return is_few_events(growth) || std::ranges::any_of(causes, [&](const Growth& cause) {
             if (cause.kind == GrowthKind::outgrown_segments)
               return growth.kind == GrowthKind::larger_requests;
             // Kokkos takes each labelled block from the driver.
             if (cause.layer == Layer::in_use)
               return (growth.layer == Layer::allocated || growth.layer == Layer::managed) &&
                      growth.kind == cause.kind && has_same_line(growth, cause);
             // A library's handle has streams and events of its own.
             return counts_objects(growth.layer) && has_same_line(growth, cause);
           });
  });
}

}  // namespace

std::vector<Growth> find_growth(const SummaryContext& context, const ProcessSummary& process,
                                std::span<const Account* const> accounts, RunEnd end, bool ends_with_run) {
  // Each end costs a pass over all timelines, and few programs have more phases than this.
  constexpr std::size_t max_ends = 5;
  GrowthSearch search{context, process, {end}, ends_with_run};
  for (const Steps::EndedLoop& loop : process.steps.ended_loops()) {
    const bool is_over = loop.was_followed_by_more(process.record.events);
    if (loop.end < end.time && is_over && search.ends.size() < max_ends && process.record.has_stacks())
      search.ends.push_back({end.work, loop.end, RunEnd::Of::loop});
  }
  std::ranges::sort(search.ends, std::greater(), &RunEnd::time);

  std::vector<Growth> growing;
  for (const Account* account : accounts) {
    const DeviceSummary* device = process.device(account->device);
    if (!has_blocks(account->layer) || account->layer == Layer::statics ||
        (is_per_gpu(account->layer) && device == nullptr))
      continue;
    LayerGrowth found = growth_in(search, *account);
    if (counts_objects(account->layer)) estimate_object_sizes(search, *account, found.growing);
    std::ranges::for_each(found.growing, name_holder);
    std::ranges::move(found.growing, std::back_inserter(growing));
    const auto in_use = std::ranges::find_if(accounts, [&](const Account* other) {
      return other->layer == Layer::in_use && other->device == account->device;
    });
    if (found.reserve.empty() || in_use == accounts.end()) continue;
    if (auto growth = growth_of_cache(search, *device, **in_use, found.reserve))
      growing.push_back(std::move(*growth));
  }
  drop_replacements(process, process.since_start(end.time), growing);
  drop_echoes(growing);
  for (const DeviceSummary& device : process.devices) {
    if (auto growth = growth_of_overhead(search, device, growing)) growing.push_back(std::move(*growth));
  }
  std::ranges::stable_sort(growing, std::greater(), [](const Growth& growth) {
    return std::pair(growth.bytes_per_second, growth.count_per_second);
  });
  return growing;
}

RunEnd end_at(const ProcessRecord& process, const FailureRecord& refusal) {
  const Time time = process.identity.start + refusal.time;
  // Format 1 counted no work, and time stands in for it. Format 2 did not note it at a refusal, so the share
  // of events does.
  if (process.first_format < 2)
    return {time - std::min(time, process.identity.recording_start), time, RunEnd::Of::refusal};
  const double share = std::min(
      static_cast<double>(refusal.order) / static_cast<double>(std::max<std::uint64_t>(process.events, 1)),
      1.0);
  return {refusal.work.value_or(static_cast<std::uint64_t>(
              std::min(share * static_cast<double>(process.work), largest_safe_amount))),
          time, RunEnd::Of::refusal};
}

void place_growth(ProcessSummary& process, std::vector<Growth> growing) {
  for (Growth& growth : growing) {
    if (Usage* usage = process.place_of(growth.layer, growth.device))
      usage->growing.push_back(std::move(growth));
  }
}

}  // namespace memtally
