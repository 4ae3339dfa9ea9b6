#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "schema/base/file.hpp"

namespace memtally {

/// A running process that memtally is to attach to, as /proc shows it.
class Target {
 public:
  struct Mapping {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
    Path file;
  };

  /// Throws, with the reason, unless the process can be attached to as far as can be told from outside.
  Target(pid_t pid, const Path& library);

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] std::string title() const { return "process " + std::to_string(pid_); }
  [[nodiscard]] bool is_running() const;
  /// Returns whether it has one of memtally's threads.
  [[nodiscard]] bool is_recorded() const;
  /// Throws unless the process finds this very file under the same path, which one in a container may not.
  void check_sees(const Path& file) const;
  /// While the process is stopped, returns a thread on which a library can be loaded, if there is one.
  [[nodiscard]] std::optional<pid_t> safe_thread() const;
  /// Returns libc and libdl, each with all its addresses and a path by which this process can open it.
  [[nodiscard]] std::vector<Mapping> c_libraries() const;

 private:
  [[nodiscard]] std::vector<Mapping> mappings() const;
  [[nodiscard]] std::vector<Path> threads() const;

  pid_t pid_;
  Path folder_;
  std::string start_ticks_;
};

}  // namespace memtally
