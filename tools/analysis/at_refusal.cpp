#include "tools/analysis/at_refusal.hpp"

#include <algorithm>

#include "tools/analysis/failures.hpp"
#include "tools/analysis/growth/find_growth.hpp"

namespace memtally {
namespace {

/// Each explanation scans the rows of all blocks, so only this many at the start and at the end get one.
constexpr std::size_t explained_at_each_end = 2;

AccountKey account_that_ran_out(const Failure& failure, const DeviceSummary* device) {
  const Layer layer = layer_of(failure.record.kind);
  if (!is_per_gpu(layer) || device == nullptr) return {layer, no_device};
  // A refusal outside the cache is as often caused by the tensors, unless they hold the smaller part.
  const bool is_about_blocks =
      device->in_use && (failure.cache || 2 * device->in_use->peak_bytes >= device->allocated.peak_bytes);
  return {is_about_blocks ? Layer::in_use : Layer::allocated, device->record.id};
}

std::optional<std::vector<Site>> sites_at(const SummaryContext& context, const Failure& failure,
                                          AccountKey account, bool is_last) {
  const ProcessRecord& process = context.process;
  std::map<StackId, Amount> held;
  std::uint64_t bytes = 0;
  context.stacks.recording().for_each_block_live_at(process.key, account, failure.record.order,
                                                    [&](const Activity& block) {
                                                      held[block.stack] += {block.bytes, 1};
                                                      bytes += block.bytes;
                                                    });
  // Past the size limit, format 3 keeps the rows of what was live at the latest refusal. A cache's own count
  // confirms them.
  const bool has_rows = !process.detail_until ||
                        process.identity.start + failure.record.time <= *process.detail_until ||
                        (failure.cache ? bytes >= failure.cache->in_use_bytes
                                       : is_last && process.first_format >= 3 && bytes != 0);
  return has_rows ? std::optional(sites_of(context.stacks, held)) : std::nullopt;
}

}  // namespace

void explain_refusals(const SummaryContext& context, ProcessSummary& process,
                      std::span<const Account* const> accounts, const std::vector<Growth>& growing) {
  std::vector<Failure*> shortages;
  const auto gather = [&](std::vector<Failure>& failures) {
    for (Failure& failure : failures) {
      if (is_out_of_memory(failure.record)) shortages.push_back(&failure);
    }
  };
  gather(process.failures);
  for (DeviceSummary& device : process.devices) gather(device.failures);
  std::ranges::sort(shortages, {}, [](const Failure* failure) { return failure->record.order; });

  for (std::size_t i = 0; i < shortages.size(); ++i) {
    Failure& failure = *shortages[i];
    if (!failure.fatal && i >= explained_at_each_end && i + explained_at_each_end < shortages.size())
      continue;
    const DeviceSummary* device = process.device(failure.record.device);
    const AccountKey account = account_that_ran_out(failure, device);
    failure.at_refusal = {account.first, sites_at(context, failure, account, i + 1 == shortages.size()),
                          failure.fatal ? growing
                                        : find_growth(context, process, accounts,
                                                      end_at(process.record, failure.record), false)};
    failure.cause = cause_of(failure, device);
  }
}

}  // namespace memtally
