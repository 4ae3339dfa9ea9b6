// Puts the migrations and faults of managed memory down to its blocks and their lines.
#include "tools/analysis/details/details.hpp"

namespace memtally {
namespace {

struct ManagedBlock {
  Migrations::Allocation allocation;
  StackId stack = 0;
  Time start = 0;
  std::vector<std::pair<std::uint64_t, std::uint64_t>>
      returns{};  ///< These are the ranges that went to the host.
};

void count_migration(MigrationCounts& counts, const MigrationRecord& migration) {
  if (migration.kind == MigrationKind::to_gpu) counts.to_gpu_bytes += migration.amount;
  if (migration.kind == MigrationKind::to_host) counts.to_host_bytes += migration.amount;
  if (migration.kind == MigrationKind::between_gpus) counts.between_gpus_bytes += migration.amount;
  if (migration.kind == MigrationKind::gpu_fault) counts.gpu_faults += migration.amount;
  if (migration.kind == MigrationKind::cpu_fault) counts.cpu_faults += migration.amount;
}

/// Input that goes to the GPU once, and a result that comes back once, are as it should be. So the pages that
/// came back must have done so twice on average.
bool goes_back_and_forth(ManagedBlock& block) {
  std::ranges::sort(block.returns);
  std::uint64_t distinct_bytes = 0;
  std::uint64_t reached = 0;
  for (const auto& [from, to] : block.returns) {
    distinct_bytes += std::max(to, reached) - std::max(from, reached);
    reached = std::max(to, reached);
  }
  return distinct_bytes != 0 && block.allocation.counts.to_host_bytes / 2 >= distinct_bytes;
}

std::vector<Migrations::Entry> migrations_by_site(StackReader& stacks, std::vector<ManagedBlock>& blocks) {
  BySite<Migrations::Entry> sites;
  std::ranges::stable_sort(blocks, std::greater(),
                           [](const ManagedBlock& block) { return block.allocation.counts.moved_bytes(); });
  for (ManagedBlock& block : blocks) {
    const MigrationCounts& counts = block.allocation.counts;
    if (counts.moved_bytes() + counts.gpu_faults + counts.cpu_faults == 0) continue;
    block.allocation.goes_back_and_forth = goes_back_and_forth(block);
    Migrations::Entry& entry = sites.add(stacks.read(block.stack), {block.allocation.bytes, 1});
    for (const auto figure :
         {&MigrationCounts::to_gpu_bytes, &MigrationCounts::to_host_bytes,
          &MigrationCounts::between_gpus_bytes, &MigrationCounts::gpu_faults, &MigrationCounts::cpu_faults})
      entry.counts.*figure += counts.*figure;
    entry.goes_back_and_forth |= block.allocation.goes_back_and_forth;
    entry.allocations.push_back(block.allocation);
  }
  return sites.highest_first([](const Migrations::Entry& entry) { return entry.counts.moved_bytes(); });
}

}  // namespace

std::optional<Migrations> migrations_of(StackReader& stacks, const ProcessSummary& process) {
  const Recording& recording = stacks.recording();
  if (!recording.has_feature(process.record.key, Feature::migrations)) return std::nullopt;
  std::vector<ManagedBlock> blocks;
  recording.for_each_start(process.record.key, 0, [&](const Activity& block) {
    if (block.type == Activity::Type::block && block.layer == Layer::managed)
      blocks.push_back({{block.address, block.bytes}, block.stack, block.start});
    return true;
  });

  Migrations found;
  // A block stays here until its addresses are handed out again, so that a small offset between the clocks
  // does no harm.
  std::map<std::uint64_t, ManagedBlock*> by_address;
  auto next = blocks.begin();
  for (const MigrationRecord& migration : recording.migrations(process.record.key)) {
    for (; next != blocks.end() && next->start <= migration.time; ++next) {
      const std::uint64_t address = next->allocation.address;
      by_address.erase(by_address.lower_bound(address),
                       by_address.lower_bound(std::max(address, address + next->allocation.bytes)));
      by_address[address] = &*next;
    }
    const Time time = process.since_start(migration.time);
    if (process.window && (time < process.window->from || time > process.window->to)) continue;
    count_migration(found.counts, migration);
    const auto after = by_address.upper_bound(migration.address);
    if (after == by_address.begin()) continue;
    ManagedBlock& block = *std::prev(after)->second;
    if (migration.address - block.allocation.address >= block.allocation.bytes) continue;
    count_migration(block.allocation.counts, migration);
    if (migration.kind == MigrationKind::to_host)
      block.returns.emplace_back(migration.address, migration.address + migration.amount);
  }
  found.sites = migrations_by_site(stacks, blocks);
  return found;
}

}  // namespace memtally
