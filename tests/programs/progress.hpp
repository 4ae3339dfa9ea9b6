#pragma once

#include <atomic>
#include <cstdint>

/// Shared, through a file, between the scenario until_killed and the test that kills it.
struct Progress {
  static constexpr std::uint64_t block_bytes = 512;
  static constexpr int threads = 2;
  /// Few enough that some kills fall into the exit.
  static constexpr int most_rounds = 3000;
  enum Stage : std::uint64_t { loading, starting, started };

  std::atomic<Stage> stage;
  std::atomic<std::uint64_t> allocations;
  std::atomic<std::uint64_t> frees;
};
