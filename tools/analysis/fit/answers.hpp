// What a replay says about one process on one GPU, as plain data. docs/fit.md explains the figures.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/query/stack_reader.hpp"
#include "tools/simulate/workload.hpp"

namespace memtally {

/// The job under one setting of its allocator.
struct FitOption {
  std::string setting{};            ///< This is empty for the job as it ran.
  std::uint64_t reserved_peak = 0;  ///< This is what the cache takes on a card that never runs out.
  std::uint64_t smallest_cache = 0;
  std::uint64_t needs = 0;  ///< This adds all that lies outside the cache.
  std::optional<bool> fits{};
  std::optional<std::uint64_t> largest_size{};
};

/// A change to the program, and what it would save.
struct Saving {
  enum class Kind : std::uint8_t {
    allocator_setting,
    shared_graph_pool,
    reused_stream,
    no_grad,
    detached_result,
    checkpointing,
    fused_optimizer
  };

  Kind kind{};
  /// These are the reserve for the first three kinds, and the in-use peak for the others.
  std::uint64_t before = 0;
  std::uint64_t after = 0;
  Stack stack{};  ///< This is the line to change or, for a setting, the one that enlarged the cache most.
  std::uint64_t count = 0;  ///< This counts the pools, streams, passes, layers or tensors that it is about.
  std::string subject{};    ///< This is the setting, the argument to pass, or the path of the layers.
  bool is_for_some_calls = false;  ///< The same line also trains the model.

  [[nodiscard]] bool lowers_reserve() const { return kind <= Kind::reused_stream; }
  [[nodiscard]] std::uint64_t bytes() const { return before - after; }
};

/// The job at a batch size or length at which it was not recorded.
struct Prediction {
  std::uint64_t size = 0;
  std::uint64_t in_use_peak = 0;
  std::vector<FitOption> options{};
};

struct Fit {
  /// How far the options can be relied on.
  enum class Standing : std::uint8_t {
    sound,
    rough,        ///< The model missed, or saw only part of the run. Only `least_need` and `most_need` hold.
    lower_bound,  ///< The run did not get to its end, and may have needed more later.
  };

  std::string
      cache{};  ///< "PyTorch", for example. It is empty if the program has no cache that can be replayed.
  std::string_view settings_variable{};
  std::string_view
      arena_setting{};  ///< For an arena, this is the setting that says how much of a card it may take.
  std::string recorded_settings{};
  Standing standing = Standing::sound;
  /// This is the replay's distance from the recorded reserve, as a share of that.
  std::optional<double> model_error{};
  std::uint64_t recorded_reserve = 0;
  std::uint64_t outside_cache = 0;
  bool outside_is_estimate = false;
  /// No setting can bring the need below this, since so much was in use at once.
  std::uint64_t least_need = 0;
  /// The job did run in this much. It is unset if the job did not get to its end, or its footprint is
  /// unknown.
  std::optional<std::uint64_t> most_need{};

  std::vector<FitOption> options{};  ///< The first is the job as it ran.
  std::optional<Prediction> predicted{};
  std::vector<Saving> savings{};  ///< There are at most three, and the largest comes first.
  /// This says why an answer may be unknown, as a clause that can follow "since".
  std::string doubt{};
  /// These are what the replay had to assume, as whole sentences.
  std::vector<std::string> notes{};

  [[nodiscard]] bool is_estimate() const { return standing != Standing::sound || outside_is_estimate; }
  /// Returns the options of the size that was asked about.
  [[nodiscard]] const std::vector<FitOption>& options_asked_for() const {
    return predicted ? predicted->options : options;
  }
};

/// Returns the setting that needs the smallest card, if that is at least 2% and 128 MiB smaller than for the
/// job as it ran.
inline const FitOption* better_option(const std::vector<FitOption>& options) {
  const FitOption& best = *std::ranges::min_element(options, {}, &FitOption::needs);
  const std::uint64_t needs = options.front().needs;
  return needs - best.needs >= std::max(needs / 50, 128 * mebibyte) ? &best : nullptr;
}

}  // namespace memtally
