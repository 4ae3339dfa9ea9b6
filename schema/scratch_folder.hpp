#pragma once

#include "schema/file.hpp"

namespace memtally {

/// A new folder, removed with all that it holds.
class ScratchFolder {
 public:
  /// By default under TMPDIR.
  explicit ScratchFolder(Path parent = {});
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  [[nodiscard]] const Path& path() const { return path_; }

 private:
  Path path_;
};

}  // namespace memtally
