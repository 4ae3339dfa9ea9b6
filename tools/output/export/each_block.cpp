#include "tools/output/export/each_block.hpp"

#include "tools/open/progress.hpp"

namespace memtally {

void for_each_exported_block(const Recording& recording, const ProcessSummary& process,
                             std::optional<Layer> layer, const std::function<void(const Activity&)>& visit) {
  const auto is_in_window = [&](const Activity& block) {
    return !process.window || (process.since_start(block.start) <= process.window->to &&
                               (block.end == 0 || process.since_start(block.end) >= process.window->from));
  };
  Progress progress("Writing rows", process.record.events);
  recording.for_each_step(process.record.key, HistoryScope::blocks_and_ranges, [&](const HistoryStep& step) {
    progress.step();
    const Activity& block = step.activity;
    const bool starts_block =
        !step.ends && block.type == Activity::Type::block && !counts_objects(block.layer);
    if (starts_block && layer.value_or(block.layer) == block.layer && is_in_window(block) &&
        (!is_per_gpu(block.layer) || process.device(block.device) != nullptr))
      visit(block);
    return true;
  });
}

}  // namespace memtally
