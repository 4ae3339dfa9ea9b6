#pragma once

#include "tools/open/summarise.hpp"
#include "tools/open/symbols/resolver.hpp"

namespace memtally {

/// Looks at a job again and again, without changing its files. Only the processes that still run are opened
/// anew, and of those only the summaries are copied.
class JobWatcher {
 public:
  JobWatcher(std::vector<std::string> arguments, Filter filter)
      : arguments_(std::move(arguments)), filter_(std::move(filter)) {}

  /// A file that cannot be read makes the job incomplete. Throws if none can.
  JobSummary look();
  /// Returns whether a process is running, or `memtally run` may yet start one.
  [[nodiscard]] bool may_change() const;

 private:
  struct FinishedInput {
    std::filesystem::file_time_type modified;
    Input input;
  };

  Input open(const Path& file, std::map<Path, FinishedInput>& finished);

  std::vector<std::string> arguments_;
  Filter filter_;
  NameResolver resolver_;
  std::map<Path, FinishedInput> finished_;
  bool is_any_running_ = false;
};

}  // namespace memtally
