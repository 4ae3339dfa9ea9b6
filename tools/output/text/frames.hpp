// Picks, from a whole stack, the few lines that its owner will recognise.
#pragma once

#include <string>
#include <vector>

#include "schema/query/stack_reader.hpp"

namespace memtally {

struct Location {
  /// Innermost first, safe for a terminal, and never empty.
  std::vector<std::string> lines;
  /// Why the first line has no number, if that is something that the user can change.
  std::string advice;
};

/// The user's own innermost frames or, where there are none, the backward operator or the innermost frames
/// that have names.
Location locate(const Stack& stack);

/// "train.py:20 in step", or as much of that as is known. It is not yet safe for a terminal.
std::string describe(const Frame& frame);

/// Without template arguments and return type, and without outer scopes if it is still long.
std::string short_function_name(const std::string& function);
/// The same for what may be a kernel's name, or plain words. A short one keeps its template arguments.
std::string short_cause(const std::string& name);

}  // namespace memtally
