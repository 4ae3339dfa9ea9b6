#pragma once

#include "schema/base/permissions.hpp"
#include "schema/base/temporary_path.hpp"

namespace memtally {

/// A hidden file beside an output, in which that output is written until it is whole. It is removed unless it
/// has been renamed, also when a signal ends the command.
class Draft {
 public:
  /// `permissions` are those of the file that the output replaces, if there is one.
  Draft(const Path& output, const std::optional<Permissions>& permissions);

  [[nodiscard]] const Path& path() const { return path_.get(); }
  [[nodiscard]] int descriptor() const { return file_.get(); }
  /// Applies the final permissions. This must come after the last write, since they may be read-only.
  void seal() const;

 private:
  TemporaryPath path_;
  std::optional<Permissions> permissions_;
  Descriptor file_;
};

}  // namespace memtally
