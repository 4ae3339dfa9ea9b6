// Where the names of stack frames are kept, so that a recording reads the same on any machine.
#pragma once

#include <cstdint>
#include <vector>

#include "schema/base/sqlite.hpp"
#include "schema/base/symbols.hpp"

namespace memtally {

std::vector<UnresolvedModule> read_unresolved_modules(Database& database);
/// Stores the names, and moves allocPC and freePC out of a statically linked CUDA runtime.
/// How reports name a stack, and the first stack that belongs to the same site.
struct StackSite {
  StackId stack = 0;
  StackId site = 0;
  std::string location{};
};
void store_stack_sites(Database& database, const std::vector<StackSite>& sites);

void store_symbols(Database& database, const std::vector<ResolvedModule>& modules);

}  // namespace memtally
