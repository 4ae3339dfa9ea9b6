// A process that cannot write in its job's folder, such as one that has changed its user, cannot even leave a
// mark there. It tells `memtally run` through a socket that has no file, and whose name follows from that
// folder's.
#pragma once

#include <string>
#include <vector>

#include "schema/base/file.hpp"

namespace memtally {

/// Does nothing if no `memtally run` is listening for that folder.
void report_absence(const Path& folder, std::int64_t pid);

class AbsenceListener {
 public:
  explicit AbsenceListener(const Path& folder);

  /// Returns a sentence for each process that has reported since the last call.
  [[nodiscard]] std::vector<std::string> take_gaps() const;

 private:
  Descriptor socket_;
};

}  // namespace memtally
