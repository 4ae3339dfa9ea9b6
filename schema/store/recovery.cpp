#include "schema/store/recovery.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <memory>

#include "schema/events/ring_file.hpp"
#include "schema/store/format.hpp"
#include "schema/store/job_store.hpp"
#include "schema/store/merge.hpp"

namespace memtally {
namespace {

namespace fs = std::filesystem;

constexpr int lock_timeout_ms = 1000;

/// The ring with a process's last events or, if it cannot be read, the warning to give instead.
struct RingTail {
  std::unique_ptr<RingFile> ring{};
  std::string problem{};
};

RingTail open_tail(const Path& ring) {
  if (!name_is_taken(ring)) {
    return {.problem =
                "it is unfinished and " + ring.filename().string() +
                " is missing, so its last events are too. Either that file was deleted, or the recording "
                "was copied without it; then copy it and the -wal file as well"};
  }
  try {
    return {.ring = RingFile::open(ring)};
  } catch (const Error& error) {
    return {.problem = std::string("its last events are missing: ") + error.what()};
  }
}

/// Returns whether the -wal file belongs to another database, as when a file was copied over that of a killed
/// run. SQLite would silently replay that log into it.
bool has_foreign_wal(const Path& path, std::uint64_t version, const RingTail& tail) {
  if (!name_is_taken(with_suffix(path, "-wal"))) return false;
  if (!uses_wal(path)) return true;
  // Before format 3, no checksum protects the id in the ring, so a different id may only be damage.
  constexpr std::uint64_t first_checked_format = 3;
  if (version < first_checked_format) return false;
  try {
    Database database(path, Database::Access::read_without_side_files);
    const auto processes = load_processes(database);
    return tail.ring && processes.size() == 1 && processes.front().recording_id != tail.ring->recording_id();
  } catch (const Error&) {
    return false;  // It was caught in a checkpoint, and needs its log.
  }
}

Ending ending_of(const RingHeader& header) {
  if (header.exit_time == 0) return {.time = header.heartbeat};
  return {.exited = true, .status = static_cast<int>(header.exit_status), .time = header.exit_time};
}

/// Stores the events that are left in the ring, and the ending. It does nothing if the process has its ending
/// already.
void store_tail(Database& database, RingTail& tail, bool running) {
  const auto processes = load_processes(database);
  if (processes.size() != 1 || !processes.front().is_running) return;

  if (tail.ring && tail.ring->recording_id() != processes.front().recording_id) {
    tail = {.problem = "its last events are missing: the ring beside it is from another run"};
  }
  if (!tail.ring) {
    Transaction transaction(database);
    store_notice(database, tail.problem, true);
    store_ending(database, {});
    return transaction.commit();
  }
  // The ring went on taking events after the writer stopped, and counts those that did not fit.
  if (const std::string fault = tail.ring->fault(); !fault.empty()) {
    store_notice(database, "writing stopped early: " + fault, running);
  }
  if (!running) Writer(database, tail.ring->ring()).finish(ending_of(tail.ring->header()));
}

/// Finishes a dead process's database in place, and removes its side files. Returns false if the ring is from
/// another run, or if another program has the database open.
bool fold_tail(Database& database, const Path& path, RingTail& tail) {
  const auto processes = load_processes(database);
  if (processes.size() != 1 || processes.front().recording_id != tail.ring->recording_id()) return false;
  store_tail(database, tail, false);
  if (!disable_wal(database)) return false;
  ::unlink(live_copy_path(path).c_str());
  ::unlink(ring_path(path).c_str());
  return true;
}

}  // namespace

bool finish_if_dead(const Path& path) {
  RingTail tail = open_tail(ring_path(path));
  if (!tail.ring || tail.ring->owner_liveness() != Liveness::dead) return false;
  try {
    if (check_format(path) == format_version && !has_foreign_wal(path, format_version, tail)) {
      Database database(path, Database::Access::write);
      fold_tail(database, path, tail);
    }
  } catch (const Error&) {
    // FinishedFile meets the same fault later, and works around it or reports it.
  }
  return true;
}

FinishedFile::FinishedFile(const Path& original, OpenMode mode)
    : path_(original), version_(check_format(original)), mode_(mode) {
  // Side files lie beside the file itself, not beside a link to it.
  if (fs::is_symlink(original)) path_ = fs::canonical(original);
  if (has_side_files(path_) || uses_wal(path_)) {
    settle(ring_path(path_));
  } else if (version_ < format_version) {
    move_to_copy();
    Database database = open_for_writing();
    upgrade_format(database, version_);
  }
}

void FinishedFile::settle(const Path& ring) {
  RingTail tail = open_tail(ring);
  const bool foreign_wal = has_foreign_wal(path_, version_, tail);
  const Liveness liveness = tail.ring && !foreign_wal ? tail.ring->owner_liveness() : Liveness::silent;
  running_ = liveness == Liveness::running;

  if (liveness == Liveness::dead && version_ == format_version && can_write_in_place()) {
    try {
      Database database = open_for_writing();
      if (fold_tail(database, path_, tail)) return;
    } catch (const Error&) {
      // The file is locked, or the disk is full, so a copy elsewhere may work. If the file is damaged, the
      // copy fails with that error.
    }
    tail = open_tail(ring);
  }
  move_to_copy();
  if (foreign_wal) ::unlink(with_suffix(path_, "-wal").c_str());
  Database database = open_for_writing();
  upgrade_format(database, version_);
  store_tail(database, tail, running_);
  disable_wal(database);
}

Database FinishedFile::open_for_writing() const {
  Database database(path_, Database::Access::write);
  database.wait_for_locks(lock_timeout_ms);
  if (is_copy()) database.run_script("PRAGMA synchronous = OFF");
  return database;
}

bool FinishedFile::can_write_in_place() const {
  return (mode_ == OpenMode::whole || is_copy()) && ::access(path_.c_str(), W_OK) == 0 &&
         ::access(fs::absolute(path_).parent_path().c_str(), W_OK) == 0;
}

void FinishedFile::move_to_copy() {
  if (is_copy()) return;
  const Path original = std::exchange(path_, scratch_.emplace(Path()).path() / "copy.db");
  if (running_ && has_reliable_locks(original) && mode_ == OpenMode::peek && version_ == format_version) {
    create_database(path_, std::nullopt, 0);
    Database target = open_for_writing();
    return copy_summaries(target, original);
  }
  if (running_ && has_reliable_locks(original)) {
    if (!Descriptor(path_, O_WRONLY | O_CREAT)) throw_errno("cannot create " + path_.string());
    Database source(original, Database::Access::read);
    source.wait_for_locks(lock_timeout_ms);
    Database target = open_for_writing();
    return source.copy_to(target);
  }
  for (const char* suffix : {"", "-wal", "-journal"}) {
    const Path from = with_suffix(original, suffix);
    const Path to = with_suffix(path_, suffix);
    std::error_code error;
    if (fs::copy_file(from, to, error)) fs::permissions(to, fs::perms::owner_write, fs::perm_options::add);
    if (error && name_is_taken(from))
      throw Error("cannot copy it to " + to.string() + ": " + error.message());
  }
}

}  // namespace memtally
