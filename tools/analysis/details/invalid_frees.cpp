// Tells why the driver turned a free down.
#include "tools/analysis/details/details.hpp"

namespace memtally {
namespace {

InvalidFree::Kind kind_of_free(const InvalidFreeRecord& free, const std::optional<FormerBlockRecord>& block) {
  using Kind = InvalidFree::Kind;
  if (!block) return Kind::never_handed_out;
  const bool was_live = block->end_order == 0 || block->end_order > free.order;
  if (block->address != free.address) return was_live ? Kind::inside_block : Kind::never_handed_out;
  return was_live ? Kind::wrong_call : Kind::double_free;
}

}  // namespace

std::vector<InvalidFree> invalid_frees_of(StackReader& stacks, const ProcessSummary& process) {
  // Each search goes through all blocks.
  constexpr std::size_t most_searches = 32;
  std::vector<InvalidFree> found;
  for (const InvalidFreeRecord& record : stacks.recording().invalid_frees(process.record.key)) {
    InvalidFree& free = found.emplace_back(InvalidFree{.kind = InvalidFree::Kind::unknown,
                                                       .address = record.address,
                                                       .count = record.count,
                                                       .time = process.since_start(record.time),
                                                       .api = record.api,
                                                       .stack = stacks.read(record.stack)});
    if (found.size() > most_searches || process.record.is_past_size_limit(record.time)) continue;
    const auto block = stacks.recording().former_block_at(process.record.key, record.address, record.order);
    free.kind = kind_of_free(record, block);
    if (!block || free.kind == InvalidFree::Kind::never_handed_out) continue;
    free.bytes = block->bytes;
    free.allocating_call = stacks.recording().text(block->api);
    free.allocation = stacks.read(block->stack);
    if (free.kind == InvalidFree::Kind::double_free) free.first_free = stacks.read(block->free_stack);
  }
  return found;
}

}  // namespace memtally
