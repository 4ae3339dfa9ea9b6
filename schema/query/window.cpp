#include "schema/query/window.hpp"

namespace memtally {

bool WindowReplay::apply(const HistoryStep& step) {
  // Static variables are reported late, so a step inside the window may still follow one that is past its
  // end.
  constexpr Time longest_delay = 2'000'000'000;
  if (step.time() > window_.to) return step.time() - window_.to < longest_delay;
  if (!has_begun_ && step.time() >= window_.from) begin();

  const Activity& activity = step.activity;
  if (activity.type == Activity::Type::block) apply_block(step);
  if (activity.type == Activity::Type::range) apply_range(step);
  if (activity.type == Activity::Type::launch && is_open()) {
    ++accounts.work;
    launches[activity.device].count(activity.kind == MemoryKind::graph);
  }
  return true;
}

void WindowReplay::finish() {
  if (!has_begun_) begin();
  ranges.settle(accounts);
}

void WindowReplay::begin() {
  has_begun_ = true;
  for (const auto& [order, name] : early_ranges_) ranges.begin(accounts, {window_.from, order, name}, order);
  if (is_open()) resume(window_.from);
}

void WindowReplay::resume(Time time) {
  spans.emplace_back(time, window_.to);
  for (auto& [key, account] : accounts.all) account.resume(time);
}

void WindowReplay::apply_block(const HistoryStep& step) {
  const Activity& block = step.activity;
  if (!is_open() || (block.layer == Layer::statics && step.time() < window_.from)) {
    const Amount amount{block.bytes, 1};
    Account& account = accounts.of(block.layer, block.device);
    if (step.ends) {
      account.carry(block.stack, {}, amount);
    } else {
      account.carry(block.stack, amount, {});
    }
    if (is_open()) account.resume(window_.from);
  } else if (step.ends) {
    accounts.give_back(block.account(), block.stack, block.bytes, block.end);
    accounts.note_lifetime(block.account(), block.stack, block.bytes, block.end - block.start,
                           block.call_time);
  } else {
    accounts.take(block.account(), block.stack, block.bytes, block.start);
  }
}

void WindowReplay::apply_range(const HistoryStep& step) {
  const Activity& range = step.activity;
  if (!has_begun_ && step.ends) {
    early_ranges_.erase(range.order);
  } else if (!has_begun_) {
    early_ranges_[range.order] = range.name;
  } else if (step.ends) {
    ranges.end(accounts, {range.end, range.order}, range.end_order);
    ranges.ended.clear();
  } else {
    ranges.begin(accounts, {range.start, range.order, range.name}, range.order);
  }
  if (!window_.ranges.contains(range.name)) return;
  if (!step.ends && open_ranges_++ == 0 && has_begun_) resume(range.start);
  if (step.ends && --open_ranges_ == 0 && has_begun_) spans.back().second = range.end;
}

}  // namespace memtally
