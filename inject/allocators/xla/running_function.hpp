// Tells which compiled function a thread is running, through PJRT, the C interface by which JAX calls XLA.
#pragma once

#include <map>
#include <string>

#include "inject/host/dynamic_section.hpp"
#include "schema/base/terms.hpp"

namespace memtally {

using SymbolsByName = std::map<std::string, Export, std::less<>>;

/// Returns whether follow_compiled_functions() needs a symbol.
bool is_about_pjrt(std::string_view symbol);

/// Does nothing unless the library has all those symbols.
void follow_compiled_functions(const SymbolsByName& symbols);

/// Returns the stack of the call, which ends in a label such as "the function jit_step", or 0. One call may
/// take hundreds of arrays, and they all share this stack, so that it is captured only once.
StackId running_function();

}  // namespace memtally
