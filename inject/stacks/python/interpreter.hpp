#pragma once

#include <string>

#include "inject/host/dynamic_section.hpp"
#include "inject/stacks/python/layout.hpp"
#include "schema/base/error.hpp"

namespace memtally {

/// The program's CPython. Nothing here needs the GIL, unless it says so.
struct Interpreter {
  static bool is_in(const LoadedModule& module);
  /// Throws, with a notice for the user, for a build whose frames cannot be read.
  explicit Interpreter(const LoadedModule& module);

  /// Returns the text of a string object as UTF-8. Bytes of a path that Python could not decode are kept as
  /// they were.
  [[nodiscard]] std::string text_of(std::uintptr_t string) const;
  /// Returns 0 if the instruction belongs to no line.
  [[nodiscard]] int line_of(std::uintptr_t code, int offset) const;

  /// Looks up a function of this Python's, and throws if it lacks it.
  template <class Function>
  void bind(Function*& function, const char* name) const {
    function = at_address<Function>(find_export(module_, name).address);
    if (function == nullptr) throw Error(std::string("this Python lacks ") + name);
  }

  const PythonLayout* layout = nullptr;
  Export evaluator;  ///< The function that runs frames.
  std::uintptr_t code_type = 0;
  std::uintptr_t (*thread_state)() = nullptr;
  int (*is_finalizing)() = nullptr;

 private:
  LoadedModule module_;
  int (*line_at_)(std::uintptr_t, int) = nullptr;
  int (*location_at_)(std::uintptr_t, int, int*, int*, int*, int*) = nullptr;
};

}  // namespace memtally
