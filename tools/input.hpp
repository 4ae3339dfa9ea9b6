// The recordings that a command was given.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "schema/recovery.hpp"

namespace memtally {

class NameResolver;

/// One file, settled and with its frames named. Every error from it starts with the file's name.
class Input {
 public:
  using Look = SettledRecording::Look;

  Input(const Path& path, NameResolver& resolver, Look look = Look::whole);
  /// For one of the recordings in `folder` that were made from another tool's file.
  Input(Path name, const Path& converted, std::shared_ptr<const ScratchFolder> folder);

  [[nodiscard]] const Path& name() const { return name_; }
  [[nodiscard]] const SettledRecording& recording() const { return *recording_; }

  void read(const std::function<void(Database&)>& reader) const;
  void edit(const std::function<void(Database&)>& change);
  /// Runs `work`, and puts the file's name before the message of any error.
  void blame(const std::function<void()>& work) const;

 private:
  Path name_;
  std::shared_ptr<const ScratchFolder> folder_;
  std::shared_ptr<SettledRecording> recording_;  ///< Copies of an Input share it, and keep it readable.
};

/// Where `memtally run` keeps each process's file until the job ends.
inline Path parts_folder(const Path& output) { return with_suffix(output, ".parts"); }

/// Whether a `memtally run` is at work on this output, or in this folder.
bool is_being_run(const Path& argument);

/// Where `memtally run --force` keeps the recording that it replaces, until there is a new one.
inline Path earlier_path(const Path& output) { return with_suffix(output, ".earlier"); }

/// The files of a job.
struct Inputs {
  std::vector<Input> files;
  /// What is known to be missing from all of them.
  std::vector<std::string> gaps;

  /// The file to take each process from, by its recording's id. Of several, it is the one that knows most.
  [[nodiscard]] std::map<std::string, const Input*> best_copies() const;
};

/// The marks of processes that could not record, in a folder and in the parts folders within it.
std::vector<Path> unrecorded_in(const Path& folder);
/// What such a mark means.
std::string explain_unrecorded(const Path& mark);
/// The recordings in a folder, and in the parts folders within it, sorted by name.
std::vector<Path> recordings_in(const Path& folder);
/// The files that an argument stands for. A file that `memtally run` has not made, or never will, stands for
/// its parts.
std::vector<Path> files_meant_by(const Path& argument, std::vector<std::string>& gaps);
/// Opens files, those of other tools too, and folders of recordings.
Inputs open_inputs(const std::vector<std::string>& arguments);

}  // namespace memtally
