// The full symbol table of a module, which is not loaded and must be read from its file.
#pragma once

#include <functional>
#include <string_view>

#include "inject/host/dynamic_section.hpp"

namespace memtally {

/// The address of each symbol counts from the start of its module.
using SymbolVisitor = std::function<void(std::string_view name, Export symbol)>;

/// Visits the functions and variables that an ELF image defines, in .symtab and in .dynsym. Any bytes are
/// safe.
void for_each_symbol_in(std::string_view image, const SymbolVisitor& visit);

/// Does the same for a module's file, and gives the addresses that the symbols have in memory. The file may
/// have been replaced since it was loaded, so those must be checked before they are used.
void for_each_symbol_of(const LoadedModule& module, const SymbolVisitor& visit);

}  // namespace memtally
