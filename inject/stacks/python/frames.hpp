#pragma once

#include <functional>
#include <mutex>
#include <span>

#include "inject/emit/emitter.hpp"
#include "inject/host/lookup_table.hpp"
#include "inject/stacks/python/interpreter.hpp"

namespace memtally {

/// Reads the calling thread's Python frames without the GIL: they cannot change while it is in native code.
/// A process has at most one PythonFrames, which is never destroyed.
class PythonFrames {
 public:
  /// Python's frames are recorded as offsets in a made-up module. Each offset stands for one source line.
  using Line = std::uint32_t;
  /// This marks the end of the frames that one call of Python's evaluator runs.
  static constexpr Line end_of_call = 0;

  /// Throws if this Python's frames cannot be read. `module_id` is the id of the made-up module.
  PythonFrames(const LoadedModule& module, std::uint32_t module_id, Emitter& emitter);

  /// Fills `buffer`, innermost first, and returns the part that is used.
  std::span<Line> walk(std::span<Line> buffer);

  struct Call {
    std::uintptr_t code = 0;
    std::uintptr_t locals = 0;

    /// Returns what a parameter holds now, or 0. The code object must have more than `index` parameters.
    [[nodiscard]] std::uintptr_t argument(std::size_t index) const;
  };
  /// Visits the calling thread's frames that run a code object, or with `code` 0 all of them, for as long as
  /// `visit` returns true. The innermost comes first. Nothing is visited once Python has begun to shut down.
  void for_each_call(std::uintptr_t code, const std::function<bool(const Call&)>& visit) const;

  /// Returns false once Python has begun to shut down.
  [[nodiscard]] static bool is_running();
  [[nodiscard]] bool is_evaluator(std::uintptr_t pc) const {
    return pc - python_.evaluator.address <= python_.evaluator.bytes;
  }

 private:
  [[nodiscard]] std::uintptr_t innermost_frame() const;
  std::size_t follow(std::uintptr_t frame, std::span<Line> buffer);
  Line line_at(std::uintptr_t code, int offset);
  Line define(std::uintptr_t code, int offset);

  const Interpreter python_;
  const std::uint32_t module_id_;
  Emitter& emitter_;
  LookupTable instructions_;

  std::mutex mutex_;  ///< Taken before that of the Emitter.
  LookupTable lines_;
  Line last_line_ = 0;
};

}  // namespace memtally
