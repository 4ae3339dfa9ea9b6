#include "inject/session/writer_thread.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "inject/host/descriptors.hpp"
#include "inject/host/threads.hpp"
#include "schema/format.hpp"

namespace memtally {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds start_patience{30'000};
constexpr milliseconds exit_patience{10'000};
constexpr milliseconds poll_interval{10};
constexpr Time longest_delay = 100'000'000;
constexpr Time longest_idle = 5'000'000'000;
constexpr int lock_patience_ms = 200;
constexpr int most_names = 1000;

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
  if (!self->wait_while(State::starting, start_patience)) {
    throw Error("the file system of " + self->options_.wanted.string() + " does not answer");
  }
  if (const auto fault = self->take_fault()) throw Error(*fault);
  return *self;
}

std::optional<std::string> WriterThread::take_fault() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(fault_, std::nullopt);
}

void WriterThread::finish(int exit_status) {
  ring_file_->note_exit(exit_status);
  enter(State::finishing);
  wait_while(State::finishing, exit_patience);
}

void WriterThread::run() noexcept {
  bool began = false;
  try {
    create_files(use_private_descriptors());
    database_ = std::make_unique<Database>(path_, Database::Access::write);
    database_->wait_for_locks(lock_patience_ms);
    enter_log_mode(*database_);
    Writer writer(*database_, ring());
    began = true;
    enter(State::writing);
    write_until_exit(writer);

    const RingHeader& header = ring_file_->header();
    check_descriptors();
    writer.finish({.exited = true, .status = static_cast<int>(header.exit_status), .time = header.exit_time});
    // While a browser has the file open, the ring stays too, and tells the next report to tidy up.
    if (leave_log_mode(*database_)) ::unlink(ring_path(path_).c_str());
    database_.reset();
  } catch (const std::exception& error) {
    // The database stays open, because its descriptors may be the host's by now.
    if (began) ring_file_->note_fault(error.what());
    if (!began) leave_mark();
    const std::scoped_lock lock(mutex_);
    fault_ = path_.empty() ? error.what() : "cannot write " + path_.string() + ": " + error.what();
  }
  if (ring_file_) ring().stop_consuming();
  enter(State::done);

  if (!began) return;
  // The thread's end would drop the lock that shows the process to be alive.
  for (;;) {
    std::this_thread::sleep_for(std::chrono::seconds(1));
    ring_file_->header().heartbeat = now();
  }
}

void WriterThread::create_files(bool private_descriptors) {
  std::error_code ignored;
  std::filesystem::create_directories(options_.wanted.parent_path(), ignored);
  for (int attempt = 0; attempt < most_names; ++attempt) {
    if (try_name(candidate_name(options_.wanted, process_.pid, attempt), private_descriptors)) return;
  }
  throw Error("no free name is left beside " + options_.wanted.string());
}

bool WriterThread::try_name(const Path& path, bool private_descriptors) {
  // A side file of an earlier run would be read as ours.
  if (name_is_taken(path) || has_side_files(path)) return false;

  // The ring comes first, so that no database is ever without one.
  auto ring_file = RingFile::create(ring_path(path), options_.ring_size, process_, private_descriptors);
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

// An empty file fits even on a full disk, and keeps the rest of the job from passing for all of it.
void WriterThread::leave_mark() const {
  if (!path_.empty()) remove_recording(path_);
  const Descriptor mark(
      with_suffix(options_.wanted, "." + std::to_string(process_.pid) + unrecorded_extension),
      O_WRONLY | O_CREAT | O_EXCL);
}

void WriterThread::write_until_exit(Writer& writer) {
  Time last_batch = now();
  for (milliseconds pause{0}; !wait_while(State::writing, pause);) {
    const Time time = ring_file_->header().heartbeat = now();
    ring_file_->prepare_pages();
    const std::uint64_t backlog = writer.backlog();
    pause = poll_interval;
    if (backlog < ring().capacity() / 16 &&
        time - last_batch < (backlog != 0 ? longest_delay : longest_idle)) {
      continue;
    }
    try {
      check_descriptors();
      if (writer.drain_batch(time) != 0) pause = {};
      last_batch = time;
    } catch (const DatabaseBusy&) {
      // Someone is editing the file. The events wait in the ring.
    }
  }
}

// Only where the kernel refused us descriptors of our own can this fail.
void WriterThread::check_descriptors() const {
  if (!ring_file_->descriptor_is_intact()) throw Error("the program closed memtally's file descriptors");
}

void WriterThread::enter(State state) {
  const std::scoped_lock lock(mutex_);
  state_ = std::max(state_, state);
  changed_.notify_all();
}

/// True once the state has moved on.
bool WriterThread::wait_while(State state, milliseconds patience) {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, patience, [&] { return state_ != state; });
}

}  // namespace memtally
