// Runs the user's program as if memtally were not in between.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "schema/base/error.hpp"
#include "schema/base/file.hpp"
#include "schema/store/ending.hpp"

namespace memtally {

using Variables = std::map<std::string, std::string>;

class CannotStart : public Error {
 public:
  CannotStart(const std::string& program, int code);

  /// This is what a shell would give: 127 if the program is not found, and else 126.
  int exit_status;
};

/// Throws CannotStart unless a file that may be executed has this name, on the PATH if it has no slash.
void check_can_start(const std::string& program);

/// A program that shares our streams, terminal and process group.
class Child {
 public:
  /// Starts `command` with `variables` added to the environment.
  Child(const std::vector<std::string>& command, const Variables& variables);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  [[nodiscard]] pid_t pid() const { return pid_; }
  /// Passes on the signals that we are sent until the program ends. After signal N, the status is 128+N.
  /// It forks once more, and calls `start_threads` after that, since a fork does not mix with threads.
  Ending wait(const std::function<void()>& start_threads);

 private:
  void restore_signals() const;

  pid_t pid_ = -1;
  sigset_t watched_{};
  sigset_t mask_before_{};
  struct sigaction child_action_before_ {};
};

}  // namespace memtally
