#pragma once

#include <optional>

#include "schema/base/file.hpp"
#include "schema/base/scratch_folder.hpp"
#include "schema/base/sqlite.hpp"
#include "schema/store/writer.hpp"

namespace memtally {

/// Makes a recording fit to read: one file of today's format that also holds the events that were left in its
/// ring.
///
/// The work is done in place if the process is known to be dead and the files can be written. Otherwise it is
/// done in a temporary copy, and the originals are left as they are. An earlier format is always upgraded in
/// a copy, so that the release that made it can still read it. The work is safe to kill and to repeat. Errors
/// give the cause, and leave it to the caller to name the file.
class FinishedFile {
 public:
  enum class OpenMode : std::uint8_t {
    whole,
    /// This never changes the original, and copies only the summaries of a process that is running.
    peek,
  };
  explicit FinishedFile(const Path& original, OpenMode mode = OpenMode::whole);

  [[nodiscard]] const Path& path() const { return path_; }
  [[nodiscard]] bool is_copy() const { return scratch_.has_value(); }
  /// If the process is still running, path() is a copy of what it had stored so far.
  [[nodiscard]] bool is_running() const { return running_; }

  /// Runs `change` in a transaction, after moving to a copy if the file is read-only or locked.
  template <class Change>
  void edit(Change change) {
    if (!can_write_in_place()) move_to_copy();
    try {
      apply(change);
    } catch (const DatabaseBusy&) {
      move_to_copy();
      apply(change);
    }
  }

 private:
  template <class Change>
  void apply(Change& change) {
    Database database = open_for_writing();
    Transaction transaction(database);
    change(database);
    transaction.commit();
  }

  [[nodiscard]] Database open_for_writing() const;
  [[nodiscard]] bool can_write_in_place() const;
  void move_to_copy();
  void settle(const Path& ring);

  Path path_;
  std::uint64_t version_;
  OpenMode mode_;
  std::optional<ScratchFolder> scratch_;
  bool running_ = false;
};

/// If the ring beside a recording is that of a dead process, tries to make one file of them, in place, and
/// returns true. It makes no copy, so any thread may call it.
bool finish_if_dead(const Path& path);

}  // namespace memtally
