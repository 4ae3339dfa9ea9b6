#pragma once

#include <mutex>
#include <span>

#include "inject/host/lookup_table.hpp"
#include "inject/emit/emitter.hpp"
#include "inject/stacks/python/interpreter.hpp"

namespace memtally {

/// Reads the calling thread's Python frames without the GIL: they cannot change while it is in native code.
/// There is at most one, and it is never destroyed.
class PythonFrames {
 public:
  /// A source line's offset in the module that stands for interpreted code.
  using Line = std::uint32_t;
  /// Follows the frames that one call of the evaluator runs.
  static constexpr Line end_of_call = 0;

  /// Throws like Interpreter. `module_id` is that module's.
  PythonFrames(const LoadedModule& module, std::uint32_t module_id, Ring& ring, Names& names);

  /// Fills `buffer`, innermost first, and returns the part that is used.
  std::span<Line> walk(std::span<Line> buffer);

  [[nodiscard]] bool is_evaluator(std::uintptr_t pc) const {
    return pc - python_.evaluator.address <= python_.evaluator.bytes;
  }

 private:
  std::size_t follow(std::uintptr_t frame, std::span<Line> buffer);
  Line line_at(std::uintptr_t code, int offset);
  Line define(std::uintptr_t code, int offset);

  const Interpreter python_;
  const std::uint32_t module_id_;
  Ring& ring_;
  Names& names_;
  LookupTable instructions_;

  std::mutex mutex_;  ///< Taken before that of Names.
  LookupTable lines_;
  Line last_line_ = 0;
};

}  // namespace memtally
