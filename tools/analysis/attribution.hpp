// The one rule by which every output names a stack, and groups stacks into sites.
#pragma once

#include <optional>
#include <string>

#include "schema/query/stack_reader.hpp"

namespace memtally {

/// Stacks with equal attributions belong to the same site.
struct Attribution {
  /// The user's own frames, the innermost first. Without any, these are the Python frames or else all frames.
  Stack frames{};
  /// One line of the user's may run a whole model, so the innermost line within it is told too.
  std::optional<SharedFrame> inner_line{};
  /// The library call or the library through which the memory was taken, if that is not the user's own
  /// module. If the block has a label, this is that.
  std::string library{};
  /// This stands in for frames where those would say nothing, as in PyTorch's backward pass.
  std::string activity{};
};

Attribution attribution_of(const Stack& stack);

/// Returns an attribution as a list of frames that can be compared and kept cheaply.
Stack site_key(const Stack& stack);

}  // namespace memtally
