#include "tools/analysis/named_stacks.hpp"

#include "schema/base/error.hpp"
#include "tools/analysis/library_calls.hpp"
#include "tools/analysis/summary.hpp"

namespace memtally {

std::vector<NamedStack> name_stacks(const Recording& recording, const std::vector<StackId>& ids) {
  DeviceSummary all_gpus;
  for (const ProcessRecord& process : recording.processes()) {
    for (const DeviceRecord& device : recording.devices(process.key))
      std::ranges::copy(recording.pool_names(process.key, device.id), std::back_inserter(all_gpus.pools));
  }
  StackReader stacks(recording);
  std::map<Stack, StackId> sites;
  std::vector<NamedStack> named;
  for (const StackId id : ids) {
    if (!recording.stack_node(id)) throw Error("it has no stack " + std::to_string(id));
    const Stack stack = stacks.read(id);
    named.push_back({.id = id,
                     .site = sites.try_emplace(site_key(stack), id).first->second,
                     .stack = stack,
                     .feeds_cache = all_gpus.feeds_cache(stack),
                     .is_one_off = library_call_of(stack).is_kept_by_library});
  }
  return named;
}

}  // namespace memtally
