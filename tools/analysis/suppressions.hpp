#pragma once

#include <string>
#include <vector>

#include "schema/stack_reader.hpp"

namespace memtally {

/// A line of a suppressions file, and what it has hidden.
struct Suppression {
  std::string pattern;
  std::size_t sites = 0;
  std::uint64_t bytes = 0;

  /// Whether it is part of the function, the file, the file:line or the module of any frame.
  [[nodiscard]] bool matches(const Stack& stack) const;
};

/// Throws, with the file's name and the cause.
std::vector<Suppression> read_suppressions(const Path& file);

}  // namespace memtally
