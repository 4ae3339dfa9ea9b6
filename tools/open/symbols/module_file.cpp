#include "tools/open/symbols/module_file.hpp"

#include <dwarf.h>

#include <algorithm>
#include <utility>

#include "schema/base/text.hpp"

#include "schema/base/file.hpp"

namespace memtally {
namespace {

constexpr Dwfl_Callbacks callbacks{dwfl_build_id_find_elf, dwfl_standard_find_debuginfo,
                                   dwfl_offline_section_address, nullptr};
constexpr int deepest_scope = 256;

std::string text_attribute(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute{};
  const char* text = dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute));
  return text != nullptr ? text : "";
}

Dwarf_Word number_attribute(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute{};
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(&die, name, &attribute), &number);
  return number;
}

std::string linker_name(Dwarf_Die& function) {
  const std::string name = text_attribute(function, DW_AT_linkage_name);
  return name.empty() ? text_attribute(function, DW_AT_name) : name;
}

std::string source_path(Dwarf_Die& unit, const char* file) {
  if (file == nullptr) return "";
  return (Path(text_attribute(unit, DW_AT_comp_dir)) / file).lexically_normal();
}

std::string call_file(Dwarf_Die& unit, Dwarf_Die& inlined) {
  Dwarf_Files* files = nullptr;
  if (dwarf_getsrcfiles(&unit, &files, nullptr) != 0) return "";
  return source_path(unit,
                     dwarf_filesrc(files, number_attribute(inlined, DW_AT_call_file), nullptr, nullptr));
}

/// Collects the functions whose code holds `pc`, innermost first. A lambda's lies within the entry of a
/// function that does not hold it, so such entries are searched too.
// NOLINTNEXTLINE(misc-no-recursion): the entries are a tree, and the depth is bounded.
bool find_functions(Dwarf_Die& parent, Dwarf_Addr pc, std::vector<Dwarf_Die>& found, int depth = 0) {
  Dwarf_Die child{};
  if (depth > deepest_scope || dwarf_child(&parent, &child) != 0) return false;
  do {
    const int tag = dwarf_tag(&child);
    const bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
    if (is_function && dwarf_haspc(&child, pc) == 1) {
      find_functions(child, pc, found, depth + 1);
      found.push_back(child);
      return true;
    }
    const bool may_hold_code = tag == DW_TAG_namespace || tag == DW_TAG_module ||
                               tag == DW_TAG_lexical_block || tag == DW_TAG_subprogram ||
                               tag == DW_TAG_class_type || tag == DW_TAG_structure_type;
    if (may_hold_code && find_functions(child, pc, found, depth + 1)) return true;
  } while (dwarf_siblingof(&child, &child) == 0);
  return false;
}

std::vector<Symbol> symbols_in_unit(Dwarf_Die& unit, Dwarf_Addr pc) {
  std::vector<Symbol> symbols(1);
  if (Dwarf_Line* line = dwarf_getsrc_die(&unit, pc)) {
    symbols.back().file = source_path(unit, dwarf_linesrc(line, nullptr, nullptr));
    dwarf_lineno(line, &symbols.back().line);
  }
  std::vector<Dwarf_Die> functions;
  find_functions(unit, pc, functions);
  for (Dwarf_Die& function : functions) {
    symbols.back().function = linker_name(function);
    if (dwarf_tag(&function) != DW_TAG_inlined_subroutine) break;
    symbols.push_back({.file = call_file(unit, function),
                       .line = static_cast<int>(number_attribute(function, DW_AT_call_line))});
  }
  return symbols;
}

}  // namespace

ModuleFile::ModuleFile(const std::string& path) : session_(dwfl_begin(&callbacks), dwfl_end) {
  if (!session_) return;
  module_ = dwfl_report_elf(session_.get(), path.c_str(), path.c_str(), -1, 0, true);
  dwfl_report_end(session_.get(), nullptr, nullptr);
}

std::string ModuleFile::build_id() const {
  const unsigned char* bits = nullptr;
  GElf_Addr address = 0;
  const int length = dwfl_module_build_id(module_, &bits, &address);
  return length > 0 ? hexadecimal({reinterpret_cast<const char*>(bits), static_cast<std::size_t>(length)})
                    : "";
}

std::vector<Symbol> ModuleFile::symbols_at(std::uint64_t address) {
  if (!std::exchange(indexed_, true)) {
    index_functions();
    index_units();
  }
  Dwarf_Die* unit = find(units_, address - debug_bias_);
  std::vector<Symbol> symbols =
      unit != nullptr ? symbols_in_unit(*unit, address - debug_bias_) : std::vector<Symbol>(1);
  // Debug information leaves out the scope of a local function; its symbol has it.
  const char** name = find(functions_, address);
  std::string& outermost = symbols.back().function;
  if (name != nullptr && !outermost.starts_with("_Z") &&
      (outermost.empty() || std::string_view(*name).starts_with("_Z"))) {
    outermost = *name;
  }
  return symbols;
}

void ModuleFile::index_functions() {
  const int count = dwfl_module_getsymtab(module_);
  for (int i = 0; i < count; ++i) {
    GElf_Sym symbol{};
    GElf_Addr address = 0;
    const char* name = dwfl_module_getsym_info(module_, i, &symbol, &address, nullptr, nullptr, nullptr);
    if (name != nullptr && GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size != 0) {
      functions_.push_back({address, address + symbol.st_size, name});
    }
  }
  std::ranges::stable_sort(functions_, {}, &Range<const char*>::begin);
}

void ModuleFile::index_units() {
  for (Dwarf_Die* unit = nullptr; (unit = dwfl_module_nextcu(module_, unit, &debug_bias_)) != nullptr;) {
    Dwarf_Addr base = 0;
    Dwarf_Addr begin = 0;
    Dwarf_Addr end = 0;
    for (std::ptrdiff_t next = 0; (next = dwarf_ranges(unit, next, &base, &begin, &end)) > 0;) {
      // The linker moves the ranges of code that it discarded to 0.
      if (begin != 0) units_.push_back({begin, end, *unit});
    }
  }
  std::ranges::stable_sort(units_, {}, &Range<Dwarf_Die>::begin);
}

template <class T>
T* ModuleFile::find(std::vector<Range<T>>& ranges, std::uint64_t address) {
  const auto next = std::ranges::upper_bound(ranges, address, {}, &Range<T>::begin);
  return next != ranges.begin() && address < std::prev(next)->end ? &std::prev(next)->value : nullptr;
}

}  // namespace memtally
