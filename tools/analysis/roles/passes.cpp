#include "tools/analysis/roles/passes.hpp"

#include <algorithm>

namespace memtally {
namespace {

bool is_under_way(const std::vector<Passes::Pass>& passes) {
  return !passes.empty() && passes.back().end == TracedBlock::never;
}

std::size_t started_by(const std::vector<Passes::Pass>& passes, Order order) {
  return static_cast<std::size_t>(std::ranges::upper_bound(passes, order, {}, &Passes::Pass::start) -
                                  passes.begin());
}

const Passes::Pass* last_started_by(const std::vector<Passes::Pass>& passes, Order order) {
  const std::size_t count = started_by(passes, order);
  return count != 0 ? &passes[count - 1] : nullptr;
}

}  // namespace

void Passes::advance_to(Order order) {
  for (; !forward_ends_.empty() && std::get<0>(forward_ends_.top()) <= order; forward_ends_.pop()) {
    if (!is_under_way(backwards_)) continue;
    const auto& [end, call, label] = forward_ends_.top();
    ++forwards_[call].freed_by_backward;
    if (forwards_[call].feeds_backward() && label != 0) trained_modules_.insert(label);
    backward_freed_a_graph_ = true;
  }
  last_event_ = order;
}

/// The thread that called backward() waits for it, so the pass is over once that thread works again. Other
/// threads, such as a data loader's, may work at any time.
void Passes::end_backward(Order order, std::uint32_t thread) {
  if (!is_under_way(backwards_) || (thread != training_thread_ && training_thread_ != 0)) return;
  backwards_.back().end = order;
  // With retain_graph, the pass frees nothing, and any call since the last one may have led to it.
  for (; forwards_before_last_backward_ < forwards_.size(); ++forwards_before_last_backward_)
    forwards_[forwards_before_last_backward_].graph_was_retained = !backward_freed_a_graph_;
  backward_freed_a_graph_ = false;
}

void Passes::add_launch(Order order, std::uint32_t thread) {
  if (thread != backward_thread_) end_backward(order, thread);
  advance_to(order);
}

void Passes::add_block(const TracedBlock& block, const Origin& origin) {
  using Kind = Origin::Kind;
  const std::uint32_t thread = block.thread;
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
  Thread& caller = threads_[origin.in_backward ? training_thread_ : thread];
  if (origin.kind == Kind::forward) add_forward_block(block, origin, caller);
  caller.is_in_model = origin.kind == Kind::forward;
}

void Passes::add_forward_block(const TracedBlock& block, const Origin& origin, Thread& thread) {
  const Forward* current = thread.is_in_model ? &forwards_[thread.forwards.back()] : nullptr;
  // Calls that follow each other at once are told apart by their lines, or by their first block, which comes
  // again.
  const bool begins_anew =
      current == nullptr || (block.stack == current->first_stack && block.label == current->first_label);
  if (begins_anew) forward_passes_.push_back({block.order});
  // Without labels, that first block may as well be the next layer's.
  if (current == nullptr || (begins_anew && block.label != 0) || origin.caller != current->caller) {
    thread.forwards.push_back(forwards_.size());
    forwards_.push_back({block.order, block.stack, block.label, block.thread, origin.caller});
  }
  ++forwards_[thread.forwards.back()].blocks;
  if (block.end_order != TracedBlock::never)
    forward_ends_.emplace(block.end_order, thread.forwards.back(), block.label);
}

const Passes::Forward* Passes::forward_of(const TracedBlock& block) const {
  const auto thread = threads_.find(block.thread);
  if (thread == threads_.end()) return nullptr;
  const std::vector<std::size_t>& calls = thread->second.forwards;
  const auto next = std::ranges::upper_bound(calls, block.order, {},
                                             [&](std::size_t call) { return forwards_[call].start; });
  return next != calls.begin() ? &forwards_[*std::prev(next)] : nullptr;
}

const Passes::Pass* Passes::backward_at(Order order) const { return last_started_by(backwards_, order); }

const Passes::Pass* Passes::optimizer_step_at(Order order) const {
  return last_started_by(optimizer_steps_, order);
}

std::size_t Passes::forwards_during(const TracedBlock& block) const {
  return started_by(forward_passes_, block.end_order) - started_by(forward_passes_, block.order);
}

std::size_t Passes::backwards_during(const TracedBlock& block) const {
  return started_by(backwards_, block.end_order) - started_by(backwards_, block.order);
}

}  // namespace memtally
