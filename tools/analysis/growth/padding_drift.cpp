#include "tools/analysis/growth/padding_drift.hpp"

#include <algorithm>
#include <map>

namespace memtally {
namespace {

/// Follows the bytes that the blocks of one growth were asked with, and keeps their lowest level early and
/// late in that growth.
class RequestedFloor {
 public:
  explicit RequestedFloor(const Growth& growth)
      : early_(growth.since + (growth.until - growth.since) / parts),
        late_(growth.until - (growth.until - growth.since) / parts),
        until_(growth.until) {}

  void add(const HistoryStep& step, Time time) {
    const Activity& block = step.activity;
    const std::uint64_t padding = block.padding_bytes();
    has_padding_ |= padding != 0;
    if (step.ends) {
      level_ -= block.bytes - padding;
      return;
    }
    // Only the levels before a request count, which leaves out the frees at the end of the program.
    if (early_ <= time && time <= until_) {
      std::uint64_t& lowest = time < late_ ? lowest_early_ : lowest_late_;
      lowest = std::min(lowest, level_);
    }
    level_ += block.bytes - padding;
  }

  [[nodiscard]] bool is_flat() const {
    return has_padding_ && lowest_early_ != unseen && lowest_late_ <= lowest_early_;
  }

 private:
  /// A trend spans at least this many steps, so each part holds the lowest point of one.
  static constexpr Time parts = min_steps - 2;
  static constexpr std::uint64_t unseen = UINT64_MAX;

  Time early_;
  Time late_;
  Time until_;
  std::uint64_t level_ = 0;
  std::uint64_t lowest_early_ = unseen;
  std::uint64_t lowest_late_ = unseen;
  bool has_padding_ = false;
};

/// Padding is at most half of a large block, while most leaks gain nearly all that they hold. This spares
/// those the reading of all rows.
bool may_be_padding(const GrowthSearch& search, const Growth& growth) {
  if (growth.kind != GrowthKind::kept_blocks || !growth.bytes_per_step) return false;
  const Time start = search.process.record.identity.start;
  const std::uint64_t steps =
      search.steps().number_at(start + growth.until) - search.steps().number_at(start + growth.since);
  return *growth.bytes_per_step * static_cast<double>(steps) <
         static_cast<double>(growth.site.amount.bytes) * 2 / 3;
}

}  // namespace

void drop_padding_drift(const GrowthSearch& search, const Account& account, std::vector<Growth>& growing) {
  const ProcessRecord& record = search.process.record;
  if (account.layer != Layer::in_use || record.detail_until) return;
  std::map<const Growth*, RequestedFloor> floors;
  std::map<StackId, RequestedFloor*> by_stack;
  for (const Growth& growth : growing) {
    if (!may_be_padding(search, growth)) continue;
    RequestedFloor& floor = floors.emplace(&growth, RequestedFloor(growth)).first->second;
    for (const Growth::Member& member : growth.members) by_stack[member.id] = &floor;
  }
  if (floors.empty()) return;

  search.recording().for_each_step(record.key, HistoryScope::blocks_and_ranges, [&](const HistoryStep& step) {
    const Activity& block = step.activity;
    if (block.type != Activity::Type::block || block.account() != AccountKey{account.layer, account.device})
      return true;
    if (const auto floor = by_stack.find(block.stack); floor != by_stack.end())
      floor->second->add(step, search.process.since_start(step.time()));
    return true;
  });
  std::vector<Growth> kept;
  for (Growth& growth : growing) {
    const auto floor = floors.find(&growth);
    if (floor == floors.end() || !floor->second.is_flat()) kept.push_back(std::move(growth));
  }
  growing = std::move(kept);
}

}  // namespace memtally
