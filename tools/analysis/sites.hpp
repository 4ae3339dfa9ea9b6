// A site is a stack's Python frames where it has any, and else its native ones.
#pragma once

#include <map>

#include "schema/account.hpp"
#include "schema/stack_reader.hpp"

namespace memtally {

struct Site {
  Amount amount{};
  /// Of the native frames around Python ones, only those that all the site's stacks share.
  Stack stack{};
  std::map<std::string, Amount> owners{};  ///< By the library that called CUDA.

  void add(const Stack& member, Amount more);
};

/// Equal for the stacks of one site.
Stack site_key(const Stack& stack);

}  // namespace memtally
