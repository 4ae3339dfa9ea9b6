#include "tools/analysis/shared_memory.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace memtally {
namespace {

struct Mapping {
  const ProcessSummary* importer;
  const SharedBlockRecord* record;

  [[nodiscard]] Time end() const { return record->end != 0 ? record->end : importer->record.end; }
};

/// A mapping holds a block if it outlasted the owner's free, or if the importer kept it to the end of its own
/// work.
bool holds(const Mapping& mapping, const SharedBlockRecord& block) {
  if (mapping.record->start < block.start) return false;
  if (block.end != 0) return mapping.record->start <= block.end && mapping.end() > block.end;
  return mapping.record->end == 0 || mapping.record->end >= mapping.importer->last_work;
}

}  // namespace

void find_shared_memory(std::vector<ProcessSummary>& processes) {
  std::multimap<std::pair<std::string, std::uint64_t>, Mapping> mappings;
  for (const ProcessSummary& process : processes) {
    for (const auto& [record, stack] : process.shared_blocks) {
      if (record.is_import)
        mappings.insert({{process.record.identity.host, record.token}, {&process, &record}});
    }
  }
  for (ProcessSummary& owner : processes) {
    std::map<std::pair<DeviceId, const ProcessSummary*>, std::pair<SharedMemory, std::uint64_t>> held;
    for (const auto& [block, stack] : owner.shared_blocks) {
      std::set<const ProcessSummary*> importers;
      const auto [first, last] = mappings.equal_range({owner.record.identity.host, block.token});
      for (auto each = first; each != last && !block.is_import; ++each) {
        const Mapping& mapping = each->second;
        if (mapping.importer == &owner || !holds(mapping, block) ||
            !importers.insert(mapping.importer).second)
          continue;
        auto& [memory, largest] = held[{block.device, mapping.importer}];
        memory.pid = mapping.importer->record.identity.pid;
        memory.program = mapping.importer->record.identity.program;
        memory.amount += {block.bytes, 1};
        if (block.end != 0) memory.freed_bytes += block.bytes;
        if (block.bytes > largest) std::tie(largest, memory.stack) = std::pair(block.bytes, stack);
      }
    }
    for (auto& [key, entry] : held) {
      if (DeviceSummary* device = owner.device(key.first)) device->shared.push_back(std::move(entry.first));
    }
    for (DeviceSummary& device : owner.devices)
      std::ranges::stable_sort(device.shared, std::greater(),
                               [](const SharedMemory& memory) { return memory.amount.bytes; });
  }
}

}  // namespace memtally
