#include "tools/open/job_watcher.hpp"

#include <algorithm>

#include "schema/import/foreign.hpp"

namespace memtally {

JobSummary JobWatcher::look() {
  Inputs inputs;
  std::map<Path, FinishedInput> finished;
  is_any_running_ = false;
  for (const std::string& argument : arguments_) {
    for (const Path& file : files_meant_by(argument, inputs)) {
      // A later run may have replaced the file.
      std::error_code missing;
      const auto modified = std::filesystem::last_write_time(file, missing);
      if (const auto known = finished_.find(file);
          known != finished_.end() && known->second.modified == modified) {
        inputs.files.push_back(known->second.input);
      } else if (const auto tool = foreign_tool(file)) {
        throw Error(file.string() + ": it comes from " + *tool +
                    ", so it cannot be watched. Use memtally report");
      } else {
        inputs.files.emplace_back(file, resolver_, Input::OpenMode::peek);
      }
      if (inputs.files.back().file().is_running()) {
        is_any_running_ = true;
      } else {
        finished.emplace(file, FinishedInput{modified, inputs.files.back()});
      }
    }
  }
  finished_ = std::move(finished);
  return summarise(inputs, filter_, Sites::all);
}

bool JobWatcher::may_change() const {
  return is_any_running_ || std::ranges::any_of(arguments_, is_being_run);
}

}  // namespace memtally
