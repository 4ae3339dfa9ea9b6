#include "tools/analysis/roles/passes.hpp"

#include <algorithm>

namespace memtally {
namespace {

bool is_under_way(const std::vector<Passes::Pass>& passes) {
  return !passes.empty() && passes.back().end == TracedBlock::never;
}

template <class Pass>
std::size_t started_by(const std::vector<Pass>& passes, Order order) {
  return static_cast<std::size_t>(std::ranges::upper_bound(passes, order, {}, &Pass::start) - passes.begin());
}

template <class Pass>
const Pass* last_started_by(const std::vector<Pass>& passes, Order order) {
  const std::size_t count = started_by(passes, order);
  return count != 0 ? &passes[count - 1] : nullptr;
}

}  // namespace

void Passes::advance_to(Order order) {
  for (; !forward_ends_.empty() && forward_ends_.top().first <= order; forward_ends_.pop()) {
    if (is_under_way(backwards_)) forwards_[forward_ends_.top().second].feeds_backward = true;
  }
  last_event_ = order;
}

/// The thread that called backward() waits for it, so the pass is over once that thread works again. Other
/// threads, such as a data loader's, may work at any time.
void Passes::end_backward(Order order, std::uint32_t thread) {
  if (is_under_way(backwards_) && (thread == training_thread_ || training_thread_ == 0))
    backwards_.back().end = order;
}

void Passes::add_launch(Order order, std::uint32_t thread) {
  if (thread != backward_thread_) end_backward(order, thread);
  advance_to(order);
}

void Passes::add_block(const TracedBlock& block, const Origin& origin, std::uint32_t thread) {
  using Kind = Origin::Kind;
  if (!origin.in_backward) end_backward(block.order, thread);
  advance_to(block.order);
  if (origin.kind == Kind::workspace) return;
  if (origin.kind != Kind::optimizer && is_under_way(optimizer_steps_) &&
      (thread == training_thread_ || origin.in_backward))
    optimizer_steps_.back().end = block.order;
  if (origin.in_backward) {
    if (!is_under_way(backwards_)) backwards_.push_back({block.order});
    backward_thread_ = thread;
  } else if (!is_under_way(backwards_) && origin.kind != Kind::transfer) {
    training_thread_ = thread;
  }
  if (origin.kind == Kind::optimizer && !is_under_way(optimizer_steps_))
    optimizer_steps_.push_back({block.order});
  if (origin.kind == Kind::forward) add_forward_block(block);
  if (thread == training_thread_ || origin.in_backward) is_in_model_ = origin.kind == Kind::forward;
}

void Passes::add_forward_block(const TracedBlock& block) {
  // Calls that follow each other at once are told apart by their first block, which comes again.
  const bool begins_anew = is_in_model_ && block.stack == forwards_.back().first_stack &&
                           block.label == forwards_.back().first_label;
  if (!is_in_model_ || begins_anew) forwards_.push_back({block.order, block.stack, block.label});
  if (block.end_order != TracedBlock::never) forward_ends_.emplace(block.end_order, forwards_.size() - 1);
}

const Passes::Forward* Passes::forward_at(Order order) const { return last_started_by(forwards_, order); }

const Passes::Pass* Passes::backward_at(Order order) const { return last_started_by(backwards_, order); }

const Passes::Pass* Passes::optimizer_step_at(Order order) const {
  return last_started_by(optimizer_steps_, order);
}

std::size_t Passes::forwards_during(const TracedBlock& block) const {
  return started_by(forwards_, block.end_order) - started_by(forwards_, block.order);
}

std::size_t Passes::backwards_during(const TracedBlock& block) const {
  return started_by(backwards_, block.end_order) - started_by(backwards_, block.order);
}

}  // namespace memtally
