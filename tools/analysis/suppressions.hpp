#pragma once

#include <string>
#include <vector>

#include "schema/query/stack_reader.hpp"

namespace memtally {

/// A line of a suppressions file, and what it has hidden.
struct Suppression {
  std::string pattern;
  std::size_t sites = 0;
  std::uint64_t bytes = 0;
  std::string place{};  ///< Its file and line.

  /// Returns whether the pattern is part of the function, the file, the file:line or the module of any frame.
  [[nodiscard]] bool matches(const Stack& stack) const;
  /// Returns a hint for the user about a pattern that hid nothing.
  [[nodiscard]] std::string explain_no_match() const;
};

/// Reads UTF-8 text with any kind of line end. `file` names it in messages.
std::vector<Suppression> parse_suppressions(std::string_view text, const std::string& file);

}  // namespace memtally
