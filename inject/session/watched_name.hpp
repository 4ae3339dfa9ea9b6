#pragma once

#include "schema/base/file.hpp"

namespace memtally {

/// Tells whether a file still has its name. Moving its whole folder does not count as a loss.
class WatchedName {
 public:
  WatchedName() = default;
  explicit WatchedName(const Path& path);

  /// True once the file was deleted, renamed or replaced. A passing fault of the file system gives false.
  [[nodiscard]] bool is_lost() const;

 private:
  Path name_;
  Descriptor folder_;
  Descriptor file_;
};

}  // namespace memtally
