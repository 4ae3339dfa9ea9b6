#include "inject/session/writer_thread.hpp"

#include <unistd.h>

#include <algorithm>
#include <thread>

#include "inject/host/descriptors.hpp"
#include "inject/host/threads.hpp"
#include "schema/base/absence_socket.hpp"
#include "schema/base/marks.hpp"
#include "schema/events/ring_space.hpp"
#include "schema/store/format.hpp"

namespace memtally {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds start_timeout{30'000};
constexpr milliseconds exit_timeout{10'000};
constexpr milliseconds poll_interval{10};
/// A report on a running process is at most this many nanoseconds out of date.
constexpr Time max_commit_delay = 100'000'000;
/// An idle process still commits this often, so that a kill leaves about the right end time.
constexpr Time max_idle_time = 5'000'000'000;
constexpr Time watch_interval = 100'000'000;
/// A new file would make a removal of the whole folder fail, so a mark waits until that is likely to be over.
constexpr Time mark_delay = 500'000'000;
/// A backlog of this fraction of the ring is written at once, without waiting for the delay.
constexpr std::uint64_t urgent_backlog_divisor = 16;
constexpr int lock_timeout_ms = 200;
constexpr int max_names = 1000;
constexpr const char* descriptors_closed = "the program closed memtally's file descriptors";

/// app.db, then app.PID.db, app.PID-2.db and so on: containers may share a pid.
Path candidate_name(const Path& wanted, std::int64_t pid, int attempt) {
  if (attempt == 0) return wanted;
  const std::string mark = "." + std::to_string(pid) + (attempt > 1 ? "-" + std::to_string(attempt) : "");
  return wanted.parent_path() / (wanted.stem().string() + mark + wanted.extension().string());
}

}  // namespace

WriterThread& WriterThread::start(OutputOptions options, ProcessIdentity process) {
  auto* self = new WriterThread(std::move(options), std::move(process));
  start_thread("memtally-write", [self] { self->run(); });
  if (!self->wait_while(State::starting, start_timeout)) {
    throw Error("the file system of " + self->options_.wanted.string() + " does not answer");
  }
  if (!self->began_) throw Error(self->take_fault().value_or("the recording could not be started"));
  return *self;
}

std::optional<std::string> WriterThread::take_fault() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(fault_, std::nullopt);
}

std::optional<Measurement> WriterThread::wait_for_measurement(std::uint64_t id) {
  std::unique_lock lock(mutex_);
  ++waiting_threads_;
  is_woken_ = true;
  changed_.notify_all();
  changed_.wait_for(lock, exit_timeout,
                    [&] { return measurements_.contains(id) || state_ != State::writing; });
  --waiting_threads_;
  auto found = measurements_.extract(id);
  return found ? std::optional(std::move(found.mapped())) : std::nullopt;
}

void WriterThread::finish(int exit_status) {
  ring_file_->note_exit(exit_status);
  enter(State::finishing);
  wait_until_finished();
}

void WriterThread::wait_until_finished() { wait_while(State::finishing, exit_timeout); }

void WriterThread::detach() {
  is_detaching_ = true;
  enter(State::finishing);
}

void WriterThread::run() noexcept {
  try {
    has_private_descriptors_ = use_private_descriptors();
    auto low_descriptors = has_private_descriptors_ ? std::vector<Descriptor>() : occupy_low_descriptors();
    create_files();
    ring_name_ = WatchedName(ring_path(path_));
    connect();
    Writer writer(*database_, ring());
    low_descriptors.clear();
    began_ = true;
    // The search opens and closes descriptors. Where those are the host's too, the host has to wait for it.
    if (has_private_descriptors_) enter(State::writing);
    release_dead_rings(ring_path(path_));
    enter(State::writing);
    write_until_exit(writer);
    finish_files(writer);
  } catch (const std::exception& error) {
    // The database stays open, because its descriptors may be the host's by now.
    const char* reason = began_ && !ring_file_->descriptor_is_intact() ? descriptors_closed : error.what();
    if (began_) {
      ring_file_->note_fault(reason);
    } else {
      if (!leave_mark(no_room_mark(options_.wanted, process_.pid)))
        report_absence(options_.wanted.parent_path(), process_.pid);
      if (!path_.empty()) remove_recording(path_);
    }
    warn(path_.empty() ? reason : "cannot write " + path_.string() + ": " + reason);
  }
  if (ring_file_) ring().stop_consuming();
  enter(State::done);
  if (began_) keep_heartbeat();
}

/// The thread ends only after a detach, since its end drops the lock that shows the process to be alive.
void WriterThread::keep_heartbeat() {
  while (!is_detaching_) {
    std::this_thread::sleep_for(std::chrono::seconds(1));
    if (has_private_descriptors_ && ring_file_->detach_if_cut_short()) ring().stop_consuming();
    ring_file_->header().heartbeat = now();
  }
  // The mapping would keep the file's disk space in use for as long as the process lives.
  if (ring_file_->detach()) ring().stop_consuming();
}

/// Opens the database. A later call replaces the connection in place, so that the Writer's reference holds.
void WriterThread::connect() {
  database_name_ = WatchedName(path_);
  Database fresh(path_, Database::Access::write);
  if (database_) {
    *database_ = std::move(fresh);
  } else {
    database_ = std::make_unique<Database>(std::move(fresh));
    log_limit_.emplace(*database_, path_);
  }
  database_->wait_for_locks(lock_timeout_ms);
  enable_wal(*database_);
}

void WriterThread::create_files() {
  std::error_code ignored;
  std::filesystem::create_directories(options_.wanted.parent_path(), ignored);
  for (int attempt = 0; attempt < max_names; ++attempt) {
    if (try_name(candidate_name(options_.wanted, process_.pid, attempt))) return;
  }
  throw Error("no free name is left beside " + options_.wanted.string());
}

bool WriterThread::try_name(const Path& path) {
  // A side file of an earlier run would be read as ours.
  if (name_is_taken(path) || has_side_files(path)) return false;

  // The ring comes first, so that no database is ever without one.
  auto ring_file = RingFile::create(ring_path(path), options_.ring_size, process_, has_private_descriptors_);
  if (!ring_file) return false;
  try {
    if (create_database(path, process_, options_.max_size)) {
      path_ = path;
      ring_file_ = std::move(ring_file);
      return true;
    }
  } catch (...) {
    ::unlink(ring_path(path).c_str());
    throw;
  }
  ::unlink(ring_path(path).c_str());
  return false;
}

void WriterThread::write_until_exit(Writer& writer) {
  Time last_batch = now();
  Time last_watch = last_batch;
  for (milliseconds pause{0}; pause_writing(pause);) {
    check_ring_size();
    const Time time = ring_file_->header().heartbeat = now();
    ring_file_->prepare_pages();
    pause = poll_interval;
    try {
      if (time - last_watch >= watch_interval) {
        last_watch = time;
        watch_names(false);
      }
      const std::uint64_t backlog = writer.backlog();
      if (backlog < ring().capacity() / urgent_backlog_divisor && waiting_threads_ == 0 &&
          time - last_batch < (backlog != 0 ? max_commit_delay : max_idle_time)) {
        continue;
      }
      check_descriptors();
      if (writer.drain_batch(time) != 0) pause = {};
      last_batch = time;
    } catch (const DatabaseBusy&) {
      // Someone is editing the file. The events wait in the ring.
      continue;
    }
    hand_over_measurements(writer);
    limit_log();
  }
}

/// Returns false once it is time to finish.
bool WriterThread::pause_writing(milliseconds pause) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, pause, [&] { return std::exchange(is_woken_, false) || state_ != State::writing; });
  return state_ == State::writing;
}

void WriterThread::hand_over_measurements(Writer& writer) {
  auto ended = writer.take_measurements();
  if (ended.empty()) return;
  const std::scoped_lock lock(mutex_);
  measurements_.merge(ended);
  changed_.notify_all();
}

void WriterThread::finish_files(Writer& writer) {
  check_descriptors();
  check_ring_size();
  log_limit_.reset();
  watch_names(true);
  const RingHeader& header = ring_file_->header();
  writer.finish(
      is_detaching_
          ? Ending{.time = now(), .detached = true}
          : Ending{.exited = true, .status = static_cast<int>(header.exit_status), .time = header.exit_time});
  if (deleted_at_) {
    // A file that was only moved is whole after this. The side files are ours for as long as the ring is.
    database_->run_script("PRAGMA wal_checkpoint(TRUNCATE)");
    if (ring_name_.is_lost()) return;
    for (const char* suffix : {"-wal", "-shm", "-ring"}) ::unlink(with_suffix(path_, suffix).c_str());
    return;
  }
  // While a browser has the file open, the ring stays too, and tells the next report to tidy up.
  if (disable_wal(*database_)) ::unlink(ring_path(path_).c_str());
  database_.reset();
}

void WriterThread::limit_log() {
  // The name may be another process's by now.
  if (deleted_at_ || database_name_.is_lost()) return;
  const std::string cause = "a program such as a SQLite browser held a transaction open on the recording, ";
  try {
    if (!log_limit_->step()) return;
  } catch (const Error& error) {
    return warn(cause + "so its -wal file keeps growing. A copy could not take its place: " + error.what());
  }
  connect();
  const std::string message =
      cause + "so writing went on in a copy under the same name. That program must open it again to see more";
  warn(message);
  try {
    store_notice(*database_, message, false);
  } catch (const DatabaseBusy&) {
    // No figure rests on this notice.
  }
}

/// Writing goes on whatever was deleted, since a file that was only moved still gets its events.
void WriterThread::watch_names(bool is_last_look) {
  if (!has_private_descriptors_) check_descriptors();
  if (!deleted_at_ && database_name_.is_lost()) {
    deleted_at_ = now();
    warn(path_.string() + " was deleted or moved while this process was recording into it");
  }
  if (deleted_at_) {
    if (!is_deletion_marked_ && (is_last_look || now() - *deleted_at_ >= mark_delay))
      is_deletion_marked_ = leave_mark(deletion_mark(path_, process_.pid));
  } else if (!is_ring_deletion_noted_ && ring_name_.is_lost()) {
    store_notice(*database_,
                 "its ring file was deleted during the run, which loses events only if the process does not "
                 "exit normally",
                 false);
    is_ring_deletion_noted_ = true;
  }
}

/// This saves the program from SIGBUS unless it records an event in the few milliseconds before the check.
void WriterThread::check_ring_size() {
  if (!has_private_descriptors_ || !ring_file_->detach_if_cut_short()) return;
  const std::string message = "its ring file was emptied during the run, so nothing after that is recorded";
  store_notice(*database_, message, true);
  throw Error(message);
}

void WriterThread::warn(const std::string& message) {
  const std::scoped_lock lock(mutex_);
  fault_ = fault_ ? *fault_ + "; " + message : message;
}

// This can fail only if the kernel refused this thread a descriptor table of its own.
void WriterThread::check_descriptors() const {
  if (!ring_file_->descriptor_is_intact()) throw Error(descriptors_closed);
}

void WriterThread::enter(State state) {
  const std::scoped_lock lock(mutex_);
  state_ = std::max(state_, state);
  changed_.notify_all();
}

/// Returns true once the state has changed, or false after the timeout.
bool WriterThread::wait_while(State state, milliseconds timeout) {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, timeout, [&] { return state_ != state; });
}

}  // namespace memtally
