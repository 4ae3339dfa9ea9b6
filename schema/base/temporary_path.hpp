// Temporary files and folders, which go even when a signal ends the command.
#pragma once

#include "schema/base/file.hpp"

namespace memtally {

/// Owns a file or a folder of files, and removes it on destruction. Only one thread may use this class.
class TemporaryPath {
 public:
  explicit TemporaryPath(Path path);
  TemporaryPath(const TemporaryPath&) = delete;
  TemporaryPath& operator=(const TemporaryPath&) = delete;
  ~TemporaryPath();

  [[nodiscard]] const Path& get() const { return path_; }

  /// Removes all that exist now. A signal handler may call this.
  static void remove_all() noexcept;

 private:
  Path path_;
  // All instances form a list, which changes only under a SignalBlock.
  TemporaryPath* older_ = nullptr;
  TemporaryPath* newer_ = nullptr;
};

}  // namespace memtally
