// The recordings that a command was given.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "schema/query/recording.hpp"
#include "schema/store/recovery.hpp"
#include "tools/open/folder.hpp"

namespace memtally {

class NameResolver;

/// One file, finished and with its frames named. Every error from it starts with the file's name.
class Input : public RecordingSource {
 public:
  using OpenMode = FinishedFile::OpenMode;

  Input(const Path& path, NameResolver& resolver, OpenMode mode = OpenMode::whole);
  /// Opens one of the recordings in `folder` that were converted from another tool's file.
  Input(Path name, const Path& converted, std::shared_ptr<const ScratchFolder> folder);

  [[nodiscard]] const Path& name() const { return name_; }
  [[nodiscard]] const FinishedFile& file() const { return *file_; }

  void read(const std::function<void(const Recording&)>& reader) const override;
  void edit(const std::function<void(Database&)>& change);
  /// Stores how reports name and group the stacks, for the views that a SQLite browser shows.
  void store_sites();
  /// Runs `work`, and puts the file's name before the message of any error.
  void with_name_in_errors(const std::function<void()>& work) const;

 private:
  Path name_;
  std::shared_ptr<const ScratchFolder> folder_;
  std::shared_ptr<FinishedFile> file_;  ///< Copies of an Input share it, and keep it readable.
};

/// The files of a job.
struct Inputs {
  std::vector<Input> files;
  /// What is known to be missing from all of them.
  std::vector<std::string> gaps;
  /// These recordings lie in the same folders, but cannot be read. See job_gaps.hpp.
  std::vector<UnreadRecording> unread;
  /// Whether the user named a folder, which stands for a whole job.
  bool has_folder = false;

  /// Returns the file to take each process from, by its recording id. If several hold it, the most complete
  /// one wins.
  [[nodiscard]] std::map<std::string, const Input*> best_copies() const;
};

/// Returns the files that an argument stands for. If `memtally run` has not made that file, they are those in
/// its parts folder. Signs of missing recordings are added to `inputs`.
std::vector<Path> files_meant_by(const Path& argument, Inputs& inputs);
/// Opens files, those of other tools too, and folders of recordings.
Inputs open_inputs(const std::vector<std::string>& arguments);

}  // namespace memtally
