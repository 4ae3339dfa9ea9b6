#pragma once

#include <condition_variable>
#include <mutex>
#include <set>
#include <thread>

#include "schema/base/file.hpp"

namespace memtally {

/// Looks after a parts folder while its job runs, on a thread that takes no signal.
///
/// It finishes the recordings of processes that have died, so that their rings do not pile up. And it
/// remembers every recording that appears, so that it can leave a mark for one that is deleted.
class PartsWatcher {
 public:
  /// This must be constructed before the job starts, so that it misses no file.
  explicit PartsWatcher(Path folder);
  PartsWatcher(const PartsWatcher&) = delete;
  PartsWatcher& operator=(const PartsWatcher&) = delete;
  ~PartsWatcher() { stop_thread(); }

  void start();
  /// Takes a last look, after which the folder exists and holds a mark for each deleted recording.
  void finish();

 private:
  void stop_thread();
  void keep_looking();
  /// Returns the names that are in the folder now.
  std::set<Path> look();
  void read_notifications();
  void note_name(const Path& name);
  /// Returns false if a mark is needed and cannot be made.
  bool mark_deleted(const Path& name) const;

  Path folder_;
  /// An inotify descriptor, which reveals a file that comes and goes between two looks. If the kernel refuses
  /// one, only the looks remain.
  Descriptor notifications_;
  std::set<Path> seen_;

  std::thread thread_;
  std::mutex mutex_;
  std::condition_variable stop_wanted_;
  bool is_stopping_ = false;
};

}  // namespace memtally
