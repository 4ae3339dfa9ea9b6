#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace memtally {

/// A copy of a module's variables, which shows where a call put its argument and what that replaced.
class DataSnapshot {
 public:
  struct Change {
    std::uintptr_t address;
    std::uintptr_t before;
  };

  /// Of the module that holds `inside`.
  explicit DataSnapshot(const void* inside);

  /// The word that has since come to hold this pointer. Nothing unless there is exactly one.
  [[nodiscard]] std::optional<Change> change_to(const void* pointer) const;

 private:
  struct Segment {
    std::uintptr_t address;
    std::vector<std::uintptr_t> words;
  };

  std::vector<Segment> segments_;
};

}  // namespace memtally
