// Tells memory that keeps growing from memory that has what it needs. docs/leaks.md gives the rule.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "schema/ledger/account.hpp"
#include "tools/analysis/growth/steps.hpp"

namespace memtally {

/// The point up to which a run is judged.
struct RunEnd {
  std::uint64_t work =
      0;  ///< This counts the allocations and launches of the whole run, or those until a refusal.
  Time time = 0;
  enum class Of : std::uint8_t {
    run,
    loop,  ///< The program went on with other work.
    refusal,
  };
  Of of = Of::run;
};

/// How a level rose and stayed up. The rises of several stacks can simply be put together.
struct Climb {
  struct Rise {
    std::uint64_t work = 0;
    Time after = 0;  ///< It happened between this time and the next.
    Time time = 0;
    std::uint64_t bytes = 0;
  };

  std::vector<Rise> rises{};
  /// The most that was held for a while and then given back, as when a collector clears a sawtooth.
  std::uint64_t cleared_bytes = 0;
  bool ends_cleared = false;  ///< Most of it had been freed when the program ended.
  std::uint64_t first_work = 0;
  /// If everything was freed in the last tenth of the run, this is the work at which that began.
  std::optional<std::uint64_t> tidied_at{};

  [[nodiscard]] std::uint64_t bytes() const;
  /// The rises must be sorted afterwards.
  void add(const Climb& other);
  void sort();
};

/// Returns how the floor rose. That is the memory that is held from some point on, whatever comes and goes on
/// top of it.
Climb floor_of(std::span<const WorkBucket> whole, RunEnd end);
/// Returns how the highest level so far rose.
Climb ceiling_of(std::span<const WorkBucket> timeline, RunEnd end);

struct Trend {
  std::uint64_t bytes = 0;  ///< This is what was gained.
  Time after = 0;           ///< It began between this time and `since`.
  Time since = 0;
  bool since_is_rough =
      false;  ///< Its first rise took several steps, and its timeline does not tell them apart.
  Time until = 0;
  bool has_stopped = false;  ///< It stopped because its loop ended.
  double bytes_per_second = 0;
  std::optional<double> bytes_per_step{};
};

/// One stack must rise at least this often to show a trend.
inline constexpr std::size_t min_rises = 5;
/// A run with fewer steps is too short to be judged.
inline constexpr std::uint64_t min_steps = 8;

/// Returns nothing unless the level keeps rising. Growth is measured per allocation and launch, not per
/// second, so a pause does not change the verdict.
std::optional<Trend> trend_of(const Climb& climb, RunEnd end, const Steps& steps,
                              std::size_t fewest_rises = min_rises);

}  // namespace memtally
