#pragma once

#include <optional>

#include "schema/base/temporary_path.hpp"

namespace memtally {

/// A new folder, removed with all that it holds.
class ScratchFolder {
 public:
  /// By default under TMPDIR.
  explicit ScratchFolder(Path parent = {});

  [[nodiscard]] const Path& path() const { return path_->get(); }

 private:
  std::optional<TemporaryPath> path_;
};

}  // namespace memtally
