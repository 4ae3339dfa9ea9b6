// Finds a program's loops from the way in which its allocations, launches and NVTX ranges repeat.
#pragma once

#include <span>
#include <vector>

#include "schema/base/terms.hpp"

namespace memtally {

/// One thing that a program did.
struct Action {
  enum class Type : std::uint8_t { block, object, launch, range };
  /// What a block's stack shows of a framework's work.
  enum class Phase : std::uint8_t { other, builds_model, compiles_model, calls_model, backward };

  std::uint32_t key = 0;  ///< Actions with the same stack or name have the same key. Keys count up from 0.
  Type type = Type::block;
  Phase phase = Phase::other;
  bool names_step = false;  ///< It is a range with a name such as "step 12".
  Time time = 0;
  Order order = 0;
  Order end_order = 0;  ///< This is 0 if it never ended.
  TextId module = 0;    ///< The part of a model that took the block, if that is known.
};

/// What the actions alone do not tell.
struct LoopContext {
  std::uint64_t blocks_held_before = 0;
  bool has_framework = false;
  bool has_stacks = true;
  bool shows_launches = true;
  bool is_start_of_run = true;
  bool is_end_of_run = true;
  Time end = 0;  ///< When the process was last seen.
};

struct Loop {
  struct Iteration {
    Time start = 0;
    Time end = 0;
    Order order = 0;
  };

  std::vector<Iteration> iterations{};
  /// A loop that loads a model or its data, or that makes one pass over a model's layers, has no steps.
  bool has_steps = true;
  /// The loop loads something again and again between other loops' steps, as a sweep builds each of its
  /// models.
  bool loads_repeatedly = false;
  bool trains = false;                          ///< It has both forward and backward passes.
  std::vector<std::uint32_t> recurring_keys{};  ///< These occur in at least half of its iterations.
};

/// Returns the loops, the busiest first. None lies within another, but they may take turns, as training and
/// validation do. docs/leaks.md explains which of several nested loops is chosen.
std::vector<Loop> find_loops(std::span<const Action> actions, const LoopContext& context);

}  // namespace memtally
