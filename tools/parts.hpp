#pragma once

#include <sys/types.h>

#include "schema/ending.hpp"
#include "schema/file.hpp"

namespace memtally {

/// The folder in which a job's processes record, one file each, until they are merged into the output.
/// It is new for each run, so no earlier run can be merged in; and it stays if memtally itself is killed.
class Parts {
 public:
  Parts(Path output, bool replace);
  Parts(const Parts&) = delete;
  Parts& operator=(const Parts&) = delete;
  /// Removes the folder if it is empty.
  ~Parts();

  /// The value of MEMTALLY_OUTPUT for the job.
  [[nodiscard]] Path pattern() const;

  /// Moves the recording that is to be replaced out of the way, so that it is never taken for this run's. It
  /// goes for good only once there is a new one with figures.
  void set_earlier_aside() const;
  /// Makes the output, and notes in it how our own child ended. False when no process recorded anything.
  bool gather(pid_t child, const Ending& ending);

 private:
  void clear_earlier_run() const;

  Path output_;
  Path folder_;
  bool replace_;
  Descriptor lock_;
};

}  // namespace memtally
