// Picks, from a whole stack, the few lines that its owner will recognise.
#pragma once

#include <string>
#include <vector>

#include "schema/query/stack_reader.hpp"

namespace memtally {

struct Location {
  /// There is at least one line. The innermost comes first, and all are safe for a terminal.
  std::vector<std::string> lines;
  /// Why the first line has no number, if that is something that the user can change.
  std::string advice;
};

inline constexpr std::size_t usual_line_count = 3;

/// Puts a stack's Attribution into words.
Location locate(const Stack& stack, std::size_t max_lines = usual_line_count);

/// Returns "train.py:20 in step", or as much of that as is known. The result is not yet safe for a terminal.
std::string describe(const Frame& frame);

/// Drops the template arguments and the return type, and also the outer scopes if the name is still long.
std::string short_function_name(const std::string& function);
/// Shortens what may be a kernel's name or plain words. A name that is short already keeps its template
/// arguments.
std::string short_cause(const std::string& name);

}  // namespace memtally
