// What a report says about memory that keeps growing.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/analysis/sites.hpp"

namespace memtally {

/// Why the memory grows. Each of these has a cure of its own.
enum class GrowthKind : std::uint8_t {
  kept_blocks,
  larger_requests,    ///< Each block is freed, but the next one is larger.
  outgrown_segments,  ///< A cache keeps segments that are too small for the requests that follow.
  tied_to_streams,    ///< A cache keeps idle memory for each of many streams.
  waiting_frees,      ///< A cache cannot reuse blocks until another stream is done with them.
  private_pools,      ///< Each captured graph has a pool of its own.
  pinned_segments,    ///< Live blocks keep the idle rest of their segments from being used.
  objects,            ///< Streams, events, graphs, modules or a library's handles are never destroyed.
  unexplained,
};

/// Returns the name that JSON gives as the cause. Some kinds share one.
std::string_view cause_name(GrowthKind kind);

struct Growth {
  /// A stack's part of the growth. Suppressions are matched against these.
  struct Member {
    Stack stack{};
    Amount amount{};
    double share_of_rate = 0;
    StackId id = 0;  ///< This is set for kept blocks.
  };

  /// Its amount is what has accumulated. For objects the bytes are an estimate, or 0. Its stack is empty if
  /// the line is not known.
  Site site{};
  double bytes_per_second = 0;
  double count_per_second = 0;
  bool was_freed = false;  ///< The program freed it all before it ended.
  bool is_estimate = false;
  GrowthKind kind = GrowthKind::kept_blocks;
  Layer layer = Layer::allocated;
  DeviceId device = no_device;

  Time since = 0;  ///< This and the next count from the start of the process.
  Time until = 0;
  std::optional<double> bytes_per_step{};
  double count_per_step = 0;
  bool steps_are_estimated = false;  ///< The figures per step are then estimates too.
  std::optional<std::uint64_t> since_step{};
  bool since_is_rough = false;
  /// This is set if it stopped because its loop ended, or because a cache had a segment for each stream.
  std::optional<std::uint64_t> until_step{};

  /// What holds the memory, such as "stream" or "cuFFT plan", and how many of those there are if that is
  /// known.
  std::string holder{};
  std::uint64_t holder_count = 0;
  std::vector<Member> members{};

  /// Multiplies all rates, so that they describe only the part of the growth that a report shows, such as the
  /// part that no suppression hides.
  void scale_rates(double factor);
};

}  // namespace memtally
