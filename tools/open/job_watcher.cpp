#include "tools/open/job_watcher.hpp"

#include <algorithm>

#include "schema/import/foreign.hpp"

namespace memtally {

JobSummary JobWatcher::look() {
  Inputs inputs;
  std::map<Path, FinishedInput> finished;
  std::vector<std::string> errors;
  is_any_running_ = false;
  for (const std::string& argument : arguments_) {
    for (const Path& file : files_meant_by(argument, inputs)) {
      try {
        inputs.files.push_back(open(file, finished));
      } catch (const Error& error) {
        errors.emplace_back(error.what());
      }
    }
  }
  finished_ = std::move(finished);
  if (inputs.files.empty()) throw Error(errors.at(0));
  std::ranges::copy(errors, std::back_inserter(inputs.gaps));
  return summarise(inputs, filter_, Sites::all);
}

Input JobWatcher::open(const Path& file, std::map<Path, FinishedInput>& finished) {
  // A later run may have replaced the file.
  std::error_code missing;
  const auto modified = std::filesystem::last_write_time(file, missing);
  if (const auto known = finished_.find(file); known != finished_.end() && known->second.modified == modified)
    return finished.insert(*known).first->second.input;

  if (const auto tool = foreign_tool(file))
    throw Error(file.string() + ": it comes from " + *tool +
                ", so it cannot be watched. Use memtally report");
  Input input(file, resolver_, Input::OpenMode::peek);
  if (input.file().is_running()) {
    is_any_running_ = true;
    return input;
  }
  // Damage that showed only in the summary of all files would take the others along.
  summarise({.files = {input}, .gaps = {}, .unread = {}}, {}, Sites::at_peak);
  return finished.emplace(file, FinishedInput{modified, input}).first->second.input;
}

bool JobWatcher::may_change() const {
  return is_any_running_ || std::ranges::any_of(arguments_, is_being_run);
}

}  // namespace memtally
