// The names of native stack frames. A recording first holds only addresses, which the command looks up later.
#pragma once

#include <string>
#include <vector>

#include "schema/base/terms.hpp"

namespace memtally {

struct UnresolvedModule {
  std::int64_t id = 0;
  std::string path;
  std::string build_id;
  Time recorded = 0;
  std::vector<std::uint64_t> offsets;
};

/// One function at an address. Fields that are unknown are empty or 0.
struct Symbol {
  std::string function{};
  std::string file{};
  int line = 0;
  bool is_cuda = false;  ///< It is part of CUDA's runtime, which was linked or inlined into the module.
};

struct ResolvedModule {
  struct Address {
    std::uint64_t offset = 0;
    /// There are several where calls were inlined, with the innermost first.
    std::vector<Symbol> symbols;
  };
  std::int64_t id = 0;
  std::vector<Address> addresses{};
};

}  // namespace memtally
