#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace memtally {

/// What the symbol table of a cubin, the ELF image of a module, says about its use of memory.
struct ModuleImage {
  /// A `__device__`, `__constant__` or `__managed__` variable, or a string that a kernel uses.
  struct Variable {
    std::string_view name;  ///< It points into the cubin.
    std::uint64_t bytes = 0;
    bool is_managed = false;

    bool operator==(const Variable&) const = default;
  };

  std::vector<Variable> variables;
  bool calls_malloc = false;
};

/// Nothing if the bytes are not a 64-bit ELF file or its tables lie outside it.
std::optional<ModuleImage> read_module_image(std::string_view cubin);

}  // namespace memtally
