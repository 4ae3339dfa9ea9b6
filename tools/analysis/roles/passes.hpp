// Finds the forward passes, backward passes and optimizer steps in a stretch of a run.
#pragma once

#include <algorithm>
#include <queue>
#include <set>
#include <tuple>
#include <unordered_map>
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
  std::uint32_t thread = 0;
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
            block.thread,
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
  /// One call of a model by one thread.
  struct Forward {
    Order start = 0;
    StackId first_stack = 0;
    TextId first_label = 0;
    std::uint32_t thread = 0;
    std::uint64_t caller = 0;  ///< As in Origin.
    std::size_t blocks = 0;
    std::size_t freed_by_backward = 0;
    bool graph_was_retained = false;

    /// A backward pass frees the result of a model that only gave it a target, too, but nothing else of that
    /// call.
    [[nodiscard]] bool feeds_backward() const {
      constexpr std::size_t few_blocks = 3;
      return graph_was_retained || freed_by_backward >= (blocks > few_blocks ? 2 : 1);
    }
  };

  /// These two must be called in the order of events.
  void add_block(const TracedBlock& block, const Origin& origin);
  void add_launch(Order order, std::uint32_t thread);

  [[nodiscard]] const std::vector<Forward>& forwards() const { return forwards_; }
  /// Returns the last call that the block's thread had begun by then, or null.
  [[nodiscard]] const Forward* forward_of(const TracedBlock& block) const;
  /// These two return the last one that started by then, or null.
  [[nodiscard]] const Pass* backward_at(Order order) const;
  [[nodiscard]] const Pass* optimizer_step_at(Order order) const;
  /// These two count the passes that started during a block's life. Calls of different models that follow
  /// each other at once are one forward pass.
  [[nodiscard]] std::size_t forwards_during(const TracedBlock& block) const;
  [[nodiscard]] std::size_t backwards_during(const TracedBlock& block) const;
  /// Returns whether a model has been called since the last backward pass began.
  [[nodiscard]] bool awaits_backward() const {
    return !forwards_.empty() && (backwards_.empty() || backwards_.back().start < forwards_.back().start);
  }
  /// Returns the labels of the modules that saved something for a backward pass.
  [[nodiscard]] const std::set<TextId>& trained_modules() const { return trained_modules_; }
  [[nodiscard]] Order last_event() const { return last_event_; }

 private:
  struct Thread {
    std::vector<std::size_t> forwards;
    bool is_in_model = false;
  };

  void advance_to(Order order);
  void end_backward(Order order, std::uint32_t thread);
  void add_forward_block(const TracedBlock& block, const Origin& origin, Thread& thread);

  std::vector<Forward> forwards_;
  std::vector<Pass> forward_passes_;
  std::vector<Pass> backwards_;
  std::vector<Pass> optimizer_steps_;
  std::unordered_map<std::uint32_t, Thread> threads_;
  std::uint32_t training_thread_ = 0;  ///< The thread that worked last outside a backward pass.
  std::uint32_t backward_thread_ = 0;
  bool backward_freed_a_graph_ = false;
  std::size_t forwards_before_last_backward_ = 0;
  Order last_event_ = 0;
  std::set<TextId> trained_modules_;
  /// The end of each live block of a forward pass, the index of that pass, and the block's label. The
  /// earliest comes first.
  using End = std::tuple<Order, std::size_t, TextId>;
  std::priority_queue<End, std::vector<End>, std::greater<>> forward_ends_;
};

}  // namespace memtally
