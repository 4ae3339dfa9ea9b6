#include "tools/analysis/growth/padding_drift.hpp"

#include <algorithm>
#include <map>

namespace memtally {
namespace {

struct StepSpan {
  std::uint64_t first = 0;
  std::uint64_t last = 0;

  [[nodiscard]] std::uint64_t length() const { return last - first; }
};

StepSpan steps_of(const GrowthSearch& search, const Growth& growth) {
  const Time start = search.process.record.identity.start;
  return {search.steps().number_at(start + growth.since), search.steps().number_at(start + growth.until)};
}

/// Follows the bytes that the blocks of one growth were asked with, and keeps their lowest level early and
/// late in that growth. Early and late are counted in steps, since one step may take most of the time.
class RequestedFloor {
 public:
  explicit RequestedFloor(StepSpan span)
      : early_(span.first + span.length() / parts),
        late_(span.last - span.length() / parts),
        last_(span.last) {}

  /// `number` is that of the program's step in which this happened.
  void add(const HistoryStep& step, std::uint64_t number) {
    const Activity& block = step.activity;
    const std::uint64_t padding = block.padding_bytes();
    has_padding_ |= padding != 0;
    if (step.ends) {
      level_ -= block.bytes - padding;
      return;
    }
    // Only the levels before a request count, which leaves out the frees at the end of the program.
    if (early_ <= number && number <= last_) {
      std::uint64_t& lowest = number < late_ ? lowest_early_ : lowest_late_;
      lowest = std::min(lowest, level_);
    }
    level_ += block.bytes - padding;
  }

  [[nodiscard]] bool is_flat() const {
    return has_padding_ && lowest_early_ != unseen && lowest_late_ <= lowest_early_;
  }

 private:
  /// A trend spans at least this many steps, so each part holds the lowest point of one.
  static constexpr std::uint64_t parts = min_steps - 2;
  static constexpr std::uint64_t unseen = UINT64_MAX;

  std::uint64_t early_;
  std::uint64_t late_;
  std::uint64_t last_;
  std::uint64_t level_ = 0;
  std::uint64_t lowest_early_ = unseen;
  std::uint64_t lowest_late_ = unseen;
  bool has_padding_ = false;
};

/// Padding is at most half of a large block, while most leaks gain nearly all that they hold. This spares
/// those the reading of all rows.
bool may_be_padding(const GrowthSearch& search, const Growth& growth) {
  if (growth.kind != GrowthKind::kept_blocks || !growth.bytes_per_step) return false;
  return *growth.bytes_per_step * static_cast<double>(steps_of(search, growth).length()) <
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
    RequestedFloor& floor = floors.emplace(&growth, RequestedFloor(steps_of(search, growth))).first->second;
    for (const Growth::Member& member : growth.members) by_stack[member.id] = &floor;
  }
  if (floors.empty()) return;

  search.recording().for_each_step(record.key, HistoryScope::blocks_and_ranges, [&](const HistoryStep& step) {
    const Activity& block = step.activity;
    if (block.type != Activity::Type::block || block.account() != AccountKey{account.layer, account.device})
      return true;
    if (const auto floor = by_stack.find(block.stack); floor != by_stack.end())
      floor->second->add(step, search.steps().number_at(step.time()));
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
