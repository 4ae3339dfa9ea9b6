#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace memtally {

/// A copy of a shared library's global variables. Comparing it with them after a call shows where the call
/// stored its argument, and what was there before.
class DataSnapshot {
 public:
  struct Change {
    std::uintptr_t address;
    std::uintptr_t before;
  };

  /// Copies the variables of the library that holds the address `inside`.
  explicit DataSnapshot(const void* inside);

  /// Finds the word that has since been set to this pointer. Returns nothing unless there is exactly one.
  [[nodiscard]] std::optional<Change> change_to(const void* pointer) const;

 private:
  struct Segment {
    std::uintptr_t address;
    std::vector<std::uintptr_t> words;
  };

  std::vector<Segment> segments_;
};

}  // namespace memtally
