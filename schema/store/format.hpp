// Creates, recognises, moves and removes the files of a recording.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "schema/base/file.hpp"
#include "schema/base/process.hpp"
#include "schema/base/sqlite.hpp"
#include "schema/events/ring_file.hpp"

namespace memtally {

inline constexpr std::uint32_t application_id = 0x4D544C59;  // "MTLY"
inline constexpr std::uint32_t format_version = 3;

/// These side files may lie beside a database until it is finished.
inline constexpr std::array<const char*, 4> side_file_suffixes{"-ring", "-wal", "-shm", "-journal"};

/// Returns where the writer makes the copy that replaces a database whose write-ahead log a reader holds. See
/// LogLimit.
inline Path live_copy_path(const Path& database) {
  return database.parent_path() / ("." + database.filename().string() + "-copy");
}

/// Returns a hidden name in the same folder, for a file that is not yet whole.
Path draft_beside(const Path& path);

/// Atomically creates a database with one running process, or with none. Returns false if the name is taken.
bool create_database(const Path& path, const std::optional<ProcessIdentity>& process, std::uint64_t max_size);

/// Returns the bytes of a database with no process, for a merge to fill.
std::string empty_database_image();

/// Returns the format version of a recording. Throws, with the cause, unless the file is whole and this
/// release reads it.
std::uint64_t check_format(const Path& path);
/// Brings a database from an earlier format to today's.
void upgrade_format(Database& database, std::uint64_t version);
/// Returns whether the file's header has memtally's application id, whatever state the rest is in.
bool has_recording_marks(const Path& path);
bool is_sqlite(const Path& path);
bool has_side_files(const Path& path);
/// Returns whether the file is in SQLite's WAL mode, so that some of its content may be in the -wal file.
bool uses_wal(const Path& path);

/// Turns on the write-ahead log, which lets readers and the writer work at the same time.
void enable_wal(Database& database);
/// Moves the log's content into the database, which is then one file. Returns false if another program has it
/// open.
bool disable_wal(Database& database);

/// Removes the database and its side files.
void remove_recording(const Path& path);
/// Moves the database and its side files, and replaces whatever has the new name.
void move_recording(const Path& from, const Path& to);

}  // namespace memtally
