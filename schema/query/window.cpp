#include "schema/query/window.hpp"

namespace memtally {

bool WindowBooks::apply(const HistoryStep& step) {
  // Static variables are told late, so times keep to the order of events only roughly.
  constexpr Time longest_delay = 2'000'000'000;
  if (step.time() > window_.to) return step.time() - window_.to < longest_delay;
  if (!has_begun_ && step.time() >= window_.from) begin();

  const Episode& episode = step.episode;
  if (episode.type == Episode::Type::block) apply_block(step);
  if (episode.type == Episode::Type::range) apply_range(step);
  if (episode.type == Episode::Type::launch && is_open()) {
    ++accounts.work;
    launches[episode.device].count(episode.kind == MemoryKind::graph);
  }
  return true;
}

void WindowBooks::finish() {
  if (!has_begun_) begin();
  ranges.settle(accounts);
}

void WindowBooks::begin() {
  has_begun_ = true;
  for (const auto& [order, name] : early_ranges_) ranges.begin(accounts, {window_.from, order, name}, order);
  if (is_open()) resume(window_.from);
}

void WindowBooks::resume(Time time) {
  spans.emplace_back(time, window_.to);
  for (auto& [key, account] : accounts.all) account.resume(time);
}

void WindowBooks::apply_block(const HistoryStep& step) {
  const Episode& block = step.episode;
  if (!is_open() || (block.layer == Layer::statics && step.time() < window_.from)) {
    const Amount amount{block.bytes, 1};
    Account& account = accounts.of(block.layer, block.device);
    step.ends ? account.carry(block.stack, {}, amount) : account.carry(block.stack, amount, {});
    if (is_open()) account.resume(window_.from);
  } else if (step.ends) {
    accounts.give_back(block.account(), block.stack, block.bytes, block.end);
    accounts.note_life(block.account(), block.stack, block.bytes, block.end - block.start, block.call_time);
  } else {
    accounts.take(block.account(), block.stack, block.bytes, block.start);
  }
}

void WindowBooks::apply_range(const HistoryStep& step) {
  const Episode& range = step.episode;
  if (!has_begun_) {
    step.ends ? void(early_ranges_.erase(range.order)) : void(early_ranges_[range.order] = range.name);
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
