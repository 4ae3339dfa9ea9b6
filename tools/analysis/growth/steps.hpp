// A process's steps: the iterations of its loops, numbered from 1 in the order of time.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "tools/analysis/growth/loops.hpp"

namespace memtally {

/// A stretch of a run whose actions were all read. A long run is known only from a few of them.
struct RunSample {
  std::vector<Action> actions{};
  std::vector<std::pair<Time, Time>> compilations{};  ///< These spans have been taken out of `actions`.
  LoopContext context{};
};

/// Times are since the Unix epoch.
class Steps {
 public:
  /// A loop that came to its end, so that the program went on with something else.
  struct EndedLoop {
    Time end = 0;  ///< This is when its last iteration began, before anything that it held was freed.
    Order order = 0;

    /// A few results that are printed at the end of a run of so many events are no further phase.
    [[nodiscard]] bool was_followed_by_more(Order events) const { return order < events - events / 20; }
  };

  Steps() = default;
  /// `last` is the run's last block or launch, which may lie past the samples.
  Steps(std::span<const RunSample> samples, Loop::Iteration last);

  [[nodiscard]] std::uint64_t count() const {
    return stretches_.empty() ? 0 : stretches_.back().first + stretches_.back().count - 1;
  }
  [[nodiscard]] Time median_duration() const { return median_duration_; }
  /// Whether some steps were not read, but estimated from the number of events.
  [[nodiscard]] bool is_estimate() const { return is_estimate_; }
  /// Returns the number of the last step that began by then, or 0.
  [[nodiscard]] std::uint64_t number_at(Time time) const;
  /// Returns when steps began, each with its number. Of many, every so many are left out to get down to
  /// `most`.
  [[nodiscard]] std::vector<std::pair<Time, std::uint64_t>> starts(std::size_t most) const;
  /// Loading that is repeated between steps counts as a part of the step before it.
  [[nodiscard]] bool is_in_step(Time time) const;
  /// Returns whether the program was then loading, or making a single pass over a model.
  [[nodiscard]] bool is_in_set_up(Time time) const;
  [[nodiscard]] bool has_set_up() const { return !set_ups_.empty(); }
  [[nodiscard]] bool has_trained_by(Time time) const { return first_training_ && *first_training_ <= time; }
  [[nodiscard]] const std::vector<EndedLoop>& ended_loops() const { return ended_loops_; }

 private:
  /// One step, or all those between two samples.
  struct Stretch {
    Time start = 0;
    Time end = 0;
    Order order = 0;
    std::uint64_t count = 1;
    std::uint64_t first = 0;
  };

  std::vector<Stretch> add_loops_of(std::span<const RunSample> samples);
  void fill_gap_until(const Loop::Iteration& next, std::span<const Stretch> model);

  std::vector<Stretch> stretches_;
  std::vector<std::pair<Time, Time>> set_ups_;
  std::vector<std::pair<Time, Time>> repeated_loads_;
  std::vector<EndedLoop> ended_loops_;
  std::optional<Time> first_training_;
  Time median_duration_ = 0;
  bool is_estimate_ = false;
};

}  // namespace memtally
