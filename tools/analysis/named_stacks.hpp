// Names stacks that are known only by their ids, as those in a recording's tables are.
#pragma once

#include "schema/query/stack_reader.hpp"

namespace memtally {

struct NamedStack {
  StackId id = 0;
  StackId site = 0;  ///< Of the stacks that were asked for, this is the first that belongs to the same site.
  Stack stack{};
  bool feeds_cache = false;  ///< It takes segments for a framework whose own blocks were recorded.
  /// What it takes is kept by a library for the rest of the process, as a cuBLAS workspace is.
  bool is_one_off = false;
};

/// Throws if the recording has no stack with one of the ids.
std::vector<NamedStack> name_stacks(const Recording& recording, const std::vector<StackId>& ids);

}  // namespace memtally
