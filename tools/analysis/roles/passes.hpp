// Finds the forward passes, backward passes and optimizer steps in a stretch of a run.
#pragma once

#include <algorithm>
#include <queue>
#include <vector>

#include "tools/analysis/roles/origin.hpp"

namespace memtally {

/// A block that a framework handed out. It is smaller than an Activity, since millions of them may be kept.
struct TracedBlock {
  static constexpr Order never = ~Order{0};

  Order order = 0;
  Order end_order = never;
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  StackId stack = 0;
  TextId label = 0;
  std::uint32_t stream = 0;
  std::uint32_t capture = 0;
  std::uint32_t padding = 0;  ///< This is part of `bytes`.
  bool knows_padding = false;
  bool grad_enabled = false;

  [[nodiscard]] std::uint64_t requested_bytes() const {
    return bytes - std::min<std::uint64_t>(padding, bytes);
  }

  static TracedBlock of(const Activity& block) {
    return {block.order,
            block.end_order != 0 ? block.end_order : never,
            block.address,
            block.bytes,
            block.stack,
            block.label,
            block.stream,
            block.capture,
            block.padding.value_or(0),
            block.padding.has_value(),
            block.grad_enabled};
  }
};

class Passes {
 public:
  /// `end` is the first event after it, or TracedBlock::never if the stretch ended first.
  struct Pass {
    Order start = 0;
    Order end = TracedBlock::never;
  };
  /// One call of a model, and whatever the program computes after it until the next call.
  struct Forward {
    Order start = 0;
    StackId first_stack = 0;
    TextId first_label = 0;
    bool feeds_backward = false;  ///< A backward pass freed one of its blocks.
  };

  /// These two must be called in the order of events.
  void add_block(const TracedBlock& block, const Origin& origin, std::uint32_t thread);
  void add_launch(Order order, std::uint32_t thread);

  [[nodiscard]] const std::vector<Forward>& forwards() const { return forwards_; }
  [[nodiscard]] const std::vector<Pass>& backwards() const { return backwards_; }
  /// These three return the last one that started by then, or null.
  [[nodiscard]] const Forward* forward_at(Order order) const;
  [[nodiscard]] const Pass* backward_at(Order order) const;
  [[nodiscard]] const Pass* optimizer_step_at(Order order) const;
  /// These two count the passes that started during a block's life.
  [[nodiscard]] std::size_t forwards_during(const TracedBlock& block) const;
  [[nodiscard]] std::size_t backwards_during(const TracedBlock& block) const;
  /// Returns whether a model has been called since the last backward pass began.
  [[nodiscard]] bool awaits_backward() const {
    return !forwards_.empty() && (backwards_.empty() || backwards_.back().start < forwards_.back().start);
  }
  [[nodiscard]] Order last_event() const { return last_event_; }

 private:
  void advance_to(Order order);
  void end_backward(Order order, std::uint32_t thread);
  void add_forward_block(const TracedBlock& block);

  std::vector<Forward> forwards_;
  std::vector<Pass> backwards_;
  std::vector<Pass> optimizer_steps_;
  bool is_in_model_ = false;
  std::uint32_t training_thread_ = 0;  ///< The thread that worked last outside a backward pass.
  std::uint32_t backward_thread_ = 0;
  Order last_event_ = 0;
  /// The end of each live block of a forward pass, and the index of that pass. The earliest comes first.
  using End = std::pair<Order, std::size_t>;
  std::priority_queue<End, std::vector<End>, std::greater<>> forward_ends_;
};

}  // namespace memtally
