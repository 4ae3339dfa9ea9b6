// What a program asked of its allocator, in a form that a model can replay under any setting and limit.
#pragma once

#include <cstdint>
#include <vector>

namespace memtally {

inline constexpr std::uint64_t mebibyte = std::uint64_t{1} << 20U;

constexpr std::uint64_t round_up(std::uint64_t bytes, std::uint64_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

struct Workload {
  /// Idle memory serves only requests of its own arena. There is one arena for each stream, and each graph
  /// pool has arenas of its own.
  using Arena = std::uint32_t;

  struct Request {
    std::uint64_t bytes = 0;
    Arena arena = 0;
    bool is_captured =
        false;  ///< During a capture into a graph, a cache cannot give memory back to the driver.
    /// It is a workspace of cuDNN's. If that is refused, PyTorch goes on with an algorithm that needs less.
    bool has_fallback = false;

    /// What the other algorithm needs is not recorded. With a quarter, replays of convolutional nets agree
    /// with real runs.
    [[nodiscard]] std::uint64_t least_bytes() const { return has_fallback ? bytes / 4 : bytes; }
  };

  struct Operation {
    enum class Kind : std::uint8_t {
      take,
      give_back,
      empty_cache,   ///< The program asked the cache to release what is idle.
      forced_empty,  ///< The recorded run was short of memory here. That need not be so on another card.
      abandon_arena  ///< The graphs that used a private arena are gone, so that it can be released.
    };
    Kind kind{};
    std::uint32_t index = 0;  ///< This is a request, or the arena that is abandoned.
  };

  struct Segment {
    std::uint64_t bytes = 0;
    std::uint64_t address = 0;
  };

  std::vector<Request> requests{};
  std::vector<Operation> operations{};
  std::vector<bool> is_private{};  ///< This says for each arena whether it belongs to a graph pool.
  /// The segments that the driver granted in the recorded run, in order. Their addresses decide between idle
  /// blocks of equal size, for as long as a replay asks for the same segments.
  std::vector<Segment> recorded_segments{};
  /// For a stream-ordered pool, this has the address that each request got, unless the requests have been
  /// changed.
  std::vector<std::uint64_t> recorded_addresses{};
};

}  // namespace memtally
