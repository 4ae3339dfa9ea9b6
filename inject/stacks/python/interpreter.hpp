#pragma once

#include <string>

#include "inject/host/dynamic_section.hpp"
#include "inject/stacks/python/layout.hpp"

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

  /// Has Python call `notify` early in its shutdown, before it frees the frames of threads that still run.
  void call_before_shutdown(void (*notify)()) const;

  const PythonLayout* layout = nullptr;
  Export evaluator;  ///< The function that runs frames.
  std::uintptr_t code_type = 0;
  std::uintptr_t (*thread_state)() = nullptr;
  int (*is_finalizing)() = nullptr;

 private:
  template <class Function>
  void bind(Function*& function, const char* name) const;

  LoadedModule module_;
  int (*line_at_)(std::uintptr_t, int) = nullptr;
  int (*location_at_)(std::uintptr_t, int, int*, int*, int*, int*) = nullptr;
};

}  // namespace memtally
