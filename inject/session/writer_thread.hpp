#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "inject/session/watched_name.hpp"
#include "schema/base/file.hpp"
#include "schema/base/sqlite.hpp"
#include "schema/events/ring_file.hpp"
#include "schema/store/log_limit.hpp"
#include "schema/store/writer.hpp"

namespace memtally {

struct OutputOptions {
  Path wanted;  ///< Absolute. Another name is taken if this one is in use.
  std::uint64_t max_size = 0;
  std::uint64_t ring_size = 0;
};

/// The thread that creates this process's files and drains the ring into them. It has a descriptor table of
/// its own, so it can use neither CUDA nor stderr. The object is never destroyed.
class WriterThread {
 public:
  /// Returns once the files exist; throws if they cannot be made.
  static WriterThread& start(OutputOptions options, ProcessIdentity process);

  [[nodiscard]] Ring& ring() const { return ring_file_->ring(); }
  [[nodiscard]] const Path& path() const { return path_; }

  /// What has gone wrong since the last call, such as why the thread gave up.
  std::optional<std::string> take_fault();
  /// Has the events so far written at once, and returns a measurement that they end. It waits a bounded time.
  std::optional<Measurement> wait_for_measurement(std::uint64_t id);
  /// Finishes the recording as one file. It waits a bounded time; what is left then stays in the ring.
  void finish(int exit_status);
  /// Does the same for a process that runs on, without waiting. The thread then ends.
  void detach();
  /// Waits a bounded time until the files are finished.
  void wait_until_finished();

 private:
  enum class State { starting, writing, finishing, done };

  WriterThread(OutputOptions options, ProcessIdentity process)
      : options_(std::move(options)), process_(std::move(process)) {}

  void run() noexcept;
  void create_files();
  bool try_name(const Path& path);
  void connect();
  void write_until_exit(Writer& writer);
  bool pause_writing(std::chrono::milliseconds pause);
  void hand_over_measurements(Writer& writer);
  void finish_files(Writer& writer);
  void keep_heartbeat();
  void limit_log();
  void watch_names(bool is_last_look);
  void check_ring_size();
  void check_descriptors() const;
  void warn(const std::string& message);
  void enter(State state);
  bool wait_while(State state, std::chrono::milliseconds timeout);

  const OutputOptions options_;
  const ProcessIdentity process_;
  Path path_;
  std::unique_ptr<RingFile> ring_file_;
  bool has_private_descriptors_ = false;
  std::unique_ptr<Database> database_;
  std::optional<LogLimit> log_limit_;

  WatchedName database_name_;
  WatchedName ring_name_;
  std::optional<Time> deleted_at_;  ///< When the database was first seen to have lost its name.
  bool is_deletion_marked_ = false;
  bool is_ring_deletion_noted_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  State state_ = State::starting;
  bool began_ = false;
  std::atomic<bool> is_detaching_{false};
  std::optional<std::string> fault_;
  std::map<std::uint64_t, Measurement> measurements_;
  std::atomic<int> waiting_threads_{0};  ///< While a thread waits for a measurement, no commit is put off.
  bool is_woken_ = false;
};

}  // namespace memtally
