#pragma once

#include <array>
#include <string_view>

#include "inject/host/modules.hpp"

namespace memtally {

/// The tables through which a loaded module imports and exports.
class DynamicSection {
 public:
  explicit DynamicSection(const dl_phdr_info& module);

  [[nodiscard]] bool contains(const void* pointer) const {
    return segment_at(address_of(pointer)) != nullptr;
  }
  [[nodiscard]] const Elf64_Phdr* segment_at(std::uintptr_t address) const;
  [[nodiscard]] std::uintptr_t bias() const { return module_.dlpi_addr; }

  /// Empty if it has none.
  [[nodiscard]] std::string_view soname() const { return names_ != nullptr ? names_ + value(DT_SONAME) : ""; }
  [[nodiscard]] std::span<Elf64_Sym> symbols() const { return {symbols_, symbol_count()}; }
  [[nodiscard]] const Elf64_Sym& symbol_of(const Elf64_Rela& relocation) const {
    return symbols_[ELF64_R_SYM(relocation.r_info)];
  }
  [[nodiscard]] std::string_view name_of(const Elf64_Sym& symbol) const { return names_ + symbol.st_name; }
  [[nodiscard]] std::array<std::span<const Elf64_Rela>, 2> relocations() const;

 private:
  [[nodiscard]] std::uint64_t value(Elf64_Sxword tag) const;
  template <class T>
  [[nodiscard]] T* table(Elf64_Sxword tag) const;
  [[nodiscard]] std::size_t symbol_count() const;

  const dl_phdr_info& module_;
  const Elf64_Dyn* entries_ = nullptr;
  Elf64_Sym* symbols_ = nullptr;
  const char* names_ = nullptr;
};

struct Export {
  std::uintptr_t address = 0;  ///< 0 when there is none.
  std::size_t bytes = 0;
};

/// What one module defines under a name. Unlike dlsym, this never waits for another thread's dlopen, whose
/// constructors may be waiting for a lock that the host holds around our hook.
Export find_export(const LoadedModule& module, std::string_view name);

}  // namespace memtally
