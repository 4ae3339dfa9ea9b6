#pragma once

#include <sys/types.h>

#include "schema/base/absence_socket.hpp"
#include "schema/base/permissions.hpp"
#include "schema/store/ending.hpp"
#include "tools/launch/parts_watcher.hpp"

namespace memtally {

/// The folder in which a job's processes record, one file each, until they are merged into the output.
/// It is new for each run, so no earlier run can be merged in; and it stays if memtally itself is killed.
class Parts {
 public:
  /// `permissions` are those of the recording that the output replaces, if there is one.
  Parts(Path output, const std::optional<Permissions>& permissions);
  Parts(const Parts&) = delete;
  Parts& operator=(const Parts&) = delete;
  /// Removes the folder if it is empty.
  ~Parts();

  /// Returns the value of MEMTALLY_OUTPUT for a job with this output.
  static Path pattern_for(const Path& output);

  /// This must be called once the job has started. See PartsWatcher.
  void start_watching() { watcher_->start(); }
  /// Merges the parts into the output, and notes in it how our own child ended. Returns false if no process
  /// recorded anything.
  bool gather(pid_t child, const Ending& ending);

 private:
  Path output_;
  Path folder_;
  std::optional<Permissions> permissions_;
  AbsenceListener absences_{std::filesystem::absolute(folder_)};
  Descriptor lock_;
  std::optional<PartsWatcher> watcher_;
};

}  // namespace memtally
