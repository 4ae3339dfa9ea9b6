// The bookkeeping that all models share: ranges of addresses that are cut into chunks, which split and merge.
#pragma once

#include <cstdint>
#include <memory_resource>
#include <set>
#include <vector>

namespace memtally {

/// Each operation takes time in proportion to the logarithm of the number of idle chunks.
class Chunks {
 public:
  using Id = std::uint32_t;
  static constexpr Id none = 0;

  enum class State : std::uint8_t { gone, used, idle, unmapped };

  struct Chunk {
    std::uint64_t address = 0;
    std::uint64_t bytes = 0;
    std::uint32_t list = 0;  ///< The free list that it is in while it is idle.
    Id previous = none;      ///< Both neighbours lie in the same segment.
    Id next = none;
    State state = State::gone;
  };

  struct Entry {
    std::uint64_t bytes = 0;
    std::uint64_t address = 0;
    Id id = none;

    auto operator<=>(const Entry&) const = default;
  };
  using List = std::pmr::set<Entry>;

  explicit Chunks(std::size_t list_count);

  const Chunk& operator[](Id id) const { return chunks_[id]; }
  /// Returns the idle chunks of a list, by size and then by address.
  [[nodiscard]] const List& idle(std::uint32_t list) const { return idle_[list]; }
  /// Returns the smallest idle chunk of a list that has so many bytes, and of those the lowest, or none.
  [[nodiscard]] Id best_fit(std::uint32_t list, std::uint64_t bytes) const {
    const auto best = idle_[list].lower_bound({.bytes = bytes});
    return best != idle_[list].end() ? best->id : none;
  }
  /// Returns the unmapped chunks of a list, by address. The size in each entry is 0.
  [[nodiscard]] const List& unmapped(std::uint32_t list) const { return unmapped_[list]; }

  /// Adds a segment as one chunk, which is in use.
  Id add_segment(std::uint32_t list, std::uint64_t address, std::uint64_t bytes);
  /// The chunk must be a whole segment.
  void remove_segment(Id id);
  /// Takes a chunk off its list, and marks it as in use.
  void claim(Id id);
  /// Cuts a chunk that is in use after so many bytes, and returns the second part, which is in use too.
  Id split(Id id, std::uint64_t bytes);
  /// Gives a chunk that is in use another state, and merges it with neighbours in that state. Its id stays
  /// valid.
  void settle(Id id, State state);

 private:
  Id add(const Chunk& chunk);
  void absorb_neighbour(Id id, Id neighbour);

  std::vector<Chunk> chunks_{1};
  std::vector<Id> spare_ids_;
  std::pmr::unsynchronized_pool_resource memory_;
  std::vector<List> idle_;
  std::vector<List> unmapped_;
  std::vector<List::iterator> places_{1};  ///< This says for each chunk that is in a list where it is.
};

}  // namespace memtally
