#pragma once

#include "schema/query/stack_reader.hpp"

namespace memtally {

/// Returns a name for each stack: its leading line, its caller, and as many further callers as tell it from
/// the others.
std::vector<std::string> distinct_names(const std::vector<const Stack*>& stacks);

}  // namespace memtally
