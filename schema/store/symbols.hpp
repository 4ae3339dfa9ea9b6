// Where the names of stack frames are kept, so that a recording reads the same on any machine.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "schema/base/sqlite.hpp"
#include "schema/base/terms.hpp"

namespace memtally {

struct UnresolvedModule {
  std::int64_t id = 0;
  std::string path;
  std::string build_id;
  Time recorded = 0;
  std::vector<std::uint64_t> offsets;
};

/// One function at an address. What is unknown is empty or 0.
struct Symbol {
  std::string function{};
  std::string file{};
  int line = 0;
  bool is_cuda = false;  ///< Part of CUDA's runtime, linked or inlined into the module.
};

struct ResolvedModule {
  struct Address {
    std::uint64_t offset = 0;
    std::vector<Symbol> symbols;  ///< Innermost first, where calls were inlined.
  };
  std::int64_t id = 0;
  std::vector<Address> addresses{};
};

std::vector<UnresolvedModule> read_unresolved_modules(Database& database);
/// Stores the names, and moves allocPC and freePC out of a statically linked CUDA runtime.
void store_symbols(Database& database, const std::vector<ResolvedModule>& modules);

}  // namespace memtally
