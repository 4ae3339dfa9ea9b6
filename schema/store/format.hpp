// What makes a file a recording: its marks, its side files, and how one comes to be.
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

/// What may lie beside a database until it is finished.
inline constexpr std::array<const char*, 4> side_file_suffixes{"-ring", "-wal", "-shm", "-journal"};

/// Where the writer makes the copy that replaces a database whose log a reader holds. See LogLimit.
inline Path live_copy_path(const Path& database) {
  return database.parent_path() / ("." + database.filename().string() + "-copy");
}

/// A hidden name in the same folder, for a file that is not yet whole.
Path draft_beside(const Path& path);

/// Makes a database that appears whole or not at all, with one running process or none.
/// False when the name is taken.
bool create_database(const Path& path, const std::optional<ProcessIdentity>& process, std::uint64_t max_size);

/// The bytes of a database with no process, for a merge to fill.
std::string empty_database_image();

/// The format of a recording. Throws, with the cause, unless it is whole and this release reads it.
std::uint64_t check_format(const Path& path);
/// Brings a database from an earlier format to today's.
void upgrade_format(Database& database, std::uint64_t version);
/// Whether the file claims to be a recording, whatever its state.
bool has_recording_marks(const Path& path);
bool is_sqlite(const Path& path);
bool has_side_files(const Path& path);
/// Whether the file may need its write-ahead log.
bool uses_wal(const Path& path);

/// Puts the database in the mode that lets readers and the writer work side by side.
void enable_wal(Database& database);
/// Folds the log into the database, which is then one file. False when another program has it open.
bool disable_wal(Database& database);

/// Removes the database and its side files.
void remove_recording(const Path& path);
/// Moves them, over whatever has the new name.
void move_recording(const Path& from, const Path& to);

}  // namespace memtally
