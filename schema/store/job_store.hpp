// Reads and changes what a file says about its job as a whole.
#pragma once

#include <string>
#include <vector>

#include "schema/base/sqlite.hpp"

namespace memtally {

/// The few columns of a process that recovery and merging need.
struct StoredProcess {
  std::int64_t key = 0;
  std::string recording_id;
  std::string command;
  bool is_running = false;  ///< No ending has been stored yet.
};
std::vector<StoredProcess> load_processes(Database& database);

/// Returns the ids of the processes in a file of any format, without changing it, or none if it cannot be
/// read.
std::vector<std::string> peek_recording_ids(const Path& file);

/// Returns the distinct notices of all processes that start with `prefix`.
std::vector<std::string> read_notices_by_prefix(Database& database, std::string_view prefix);
void delete_notices_by_prefix(Database& database, std::string_view prefix);

/// Masks the secrets in command lines that an earlier release stored as they were.
void mask_stored_commands(Database& database);

}  // namespace memtally
