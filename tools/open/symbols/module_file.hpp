#pragma once

#include <elfutils/libdwfl.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "schema/base/symbols.hpp"

namespace memtally {

/// A program or library on disk, read through libdw with its debug information, separate files included.
class ModuleFile {
 public:
  explicit ModuleFile(const std::string& path);

  [[nodiscard]] bool is_open() const { return module_ != nullptr; }
  [[nodiscard]] std::string build_id() const;
  /// Returns the functions at an address, innermost first and not demangled. There is always at least one
  /// entry.
  std::vector<Symbol> symbols_at(std::uint64_t address);

 private:
  template <class T>
  struct Range {
    std::uint64_t begin;
    std::uint64_t end;
    T value;
  };

  void index_functions();
  void index_units();
  template <class T>
  static T* find(std::vector<Range<T>>& ranges, std::uint64_t address);

  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_;
  Dwfl_Module* module_ = nullptr;
  // libdw's own lookups scan the whole symbol table each time, and need a section that clang leaves out.
  std::vector<Range<const char*>> functions_;
  std::vector<Range<Dwarf_Die>> units_;
  Dwarf_Addr debug_bias_ = 0;
  bool indexed_ = false;
};

}  // namespace memtally
