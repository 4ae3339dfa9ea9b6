#pragma once

#include <sys/types.h>

#include <string>

#include "schema/base/file.hpp"

namespace memtally {

/// A gdb, or a cuda-gdb, that takes commands through a socket. When this object or memtally itself ends, gdb
/// finishes its command and lets go of the process. It is never sent a signal, which it would pass on.
class Debugger {
 public:
  /// Returns the path of a debugger, and throws if there is none.
  static Path find();

  explicit Debugger(const Path& program);
  Debugger(const Debugger&) = delete;
  Debugger& operator=(const Debugger&) = delete;
  ~Debugger();

  /// Runs one command and returns all that it printed. Throws if the debugger has ended, or takes too long.
  std::string run(const std::string& command);
  /// Returns the value of an expression in C as a number. Throws with gdb's words if it has none.
  long evaluate(const std::string& expression);

 private:
  pid_t pid_ = -1;
  Descriptor socket_;
  bool is_stuck_ = false;
};

}  // namespace memtally
