// Changes which function a name leads to, in modules that are already loaded.
#pragma once

#include <span>
#include <string_view>

#include "inject/host/dynamic_section.hpp"

namespace memtally {

struct Redirection {
  template <class Function>
  Redirection(std::string_view symbol, Function* replacement, std::uintptr_t original = 0)
      : name(symbol), to(reinterpret_cast<void*>(replacement)), from(original) {}

  std::string_view name;
  void* to;
  /// Unless this is 0, only the slots that hold it are changed. A library that has put a function of its own
  /// in front of the original then stays in front.
  std::uintptr_t from;
};

/// Whether the module that holds `inside` imports a function of that name.
bool imports_symbol(const void* inside, std::string_view name);

/// Redirects what the module that holds `inside` imports. False if one of its slots could not be written. The
/// loader must have relocated the module, as it has any whose code has run.
bool redirect_imports_of(const void* inside, std::span<const Redirection> redirections);

/// Redirects every use of these exports of the module that holds `inside`: the import slots of all other
/// modules, and the module's own symbol table, which is where dlsym and modules loaded later will look.
bool redirect_exports_of(const void* inside, std::span<const Redirection> redirections);

/// Returns the address of the slot that holds `function` in a table of pointers, such as a vtable. The result
/// is 0 if there is none, or if the table does not lie in a loaded module.
std::uintptr_t slot_holding(Export table, std::uintptr_t function);

/// Makes a slot of such a table lead to another function. False if it could not be written.
bool redirect_slot(std::uintptr_t slot, std::uintptr_t function);

}  // namespace memtally
