#pragma once

#include <optional>

#include "schema/base/temporary_path.hpp"

namespace memtally {

/// Creates a temporary folder, and removes it with all that it holds on destruction.
class ScratchFolder {
 public:
  /// Without a parent, the folder is made under TMPDIR.
  explicit ScratchFolder(Path parent = {});

  [[nodiscard]] const Path& path() const { return path_->get(); }

 private:
  std::optional<TemporaryPath> path_;
};

}  // namespace memtally
