#include "schema/store/log_limit.hpp"

#include <unistd.h>

#include "schema/base/permissions.hpp"
#include "schema/store/format.hpp"

namespace memtally {
namespace {

/// These 16 MiB are more than a batch adds, so the copy catches up. They are also copied fast enough that the
/// ring does not fill meanwhile.
constexpr int pages_per_step = 4096;

}  // namespace

bool LogLimit::step() {
  try {
    if (!backup_) {
      if (!reader_blocks_log_reset()) return false;
      begin_copy();
    }
    const bool is_whole = backup_->step(pages_per_step);
    // Each step is flushed, since one long flush at the end would hold up the events.
    flush_to_disk(live_copy_path(path_));
    if (is_whole) replace_with_copy();
    return is_whole;
  } catch (...) {
    abandon_copy();
    next_attempt_bytes_ += bytes_;
    throw;
  }
}

bool LogLimit::reader_blocks_log_reset() {
  std::error_code error;
  const std::uint64_t size = std::filesystem::file_size(with_suffix(path_, "-wal"), error);
  if (error || size < next_attempt_bytes_) return false;
  // A log keeps its size after a reader has left, so only a try at emptying it tells.
  bool is_blocked = false;
  database_.query("PRAGMA wal_checkpoint(TRUNCATE)").next({{"busy", is_blocked}});
  return is_blocked;
}

void LogLimit::begin_copy() {
  const Path copy = live_copy_path(path_);
  ::unlink(copy.c_str());
  if (!create_file(copy, permissions_of(path_))) throw_errno("cannot create " + copy.string());
  copy_ = std::make_unique<Database>(copy, Database::Access::write);
  copy_->run_script("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF");
  backup_ = std::make_unique<Backup>(database_, *copy_);
}

void LogLimit::replace_with_copy() {
  backup_.reset();
  copy_.reset();
  if (::rename(live_copy_path(path_).c_str(), path_.c_str()) != 0) {
    const int code = errno;
    ::unlink(live_copy_path(path_).c_str());
    throw_errno("cannot replace " + path_.string(), code);
  }
  // SQLite sees that the old connections' file has moved, and then leaves these names alone when they close.
  for (const char* suffix : {"-wal", "-shm"}) ::unlink(with_suffix(path_, suffix).c_str());
  next_attempt_bytes_ = bytes_;
}

void LogLimit::abandon_copy() {
  if (!copy_) return;
  backup_.reset();
  copy_.reset();
  ::unlink(live_copy_path(path_).c_str());
}

}  // namespace memtally
