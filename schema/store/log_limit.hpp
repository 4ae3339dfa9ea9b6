#pragma once

#include <memory>

#include "schema/base/sqlite.hpp"

namespace memtally {

/// Bounds the write-ahead log of a recording that is being written.
///
/// SQLite cannot start its log anew while any reader is in a transaction, and it cannot evict a reader. So
/// once the log is too large, the database is copied, a piece at a time between write transactions, and the
/// copy is then renamed over the original. The reader keeps the old, unlinked files, which grow no more and
/// go when it closes them.
///
/// A kill at any instant loses nothing: the copy has a temporary name until it is complete, and it then
/// equals the old database with its log, so that replaying that log onto it changes nothing.
class LogLimit {
 public:
  /// This is about four times what the log reaches between two ordinary checkpoints.
  static constexpr std::uint64_t default_bytes = std::uint64_t{128} << 20U;

  /// `database` is the connection that writes `path`.
  LogLimit(Database& database, Path path, std::uint64_t bytes = default_bytes)
      : database_(database), path_(std::move(path)), bytes_(bytes), next_attempt_bytes_(bytes) {}
  LogLimit(const LogLimit&) = delete;
  LogLimit& operator=(const LogLimit&) = delete;
  ~LogLimit() { abandon_copy(); }

  /// This must be called between transactions. It returns true when a copy has just replaced the file, and
  /// the caller must then reconnect before it writes. After an exception the recording is unharmed, and a
  /// later call tries again.
  bool step();

 private:
  bool reader_blocks_log_reset();
  void begin_copy();
  void replace_with_copy();
  void abandon_copy();

  Database& database_;
  Path path_;
  std::uint64_t bytes_;
  std::uint64_t next_attempt_bytes_;  ///< The size of the log at which to act.
  std::unique_ptr<Database> copy_;
  std::unique_ptr<Backup> backup_;
};

}  // namespace memtally
