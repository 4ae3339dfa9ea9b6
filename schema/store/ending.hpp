// What is added to a recording after its events, by the writer or by whoever finishes the file.
#pragma once

#include <optional>
#include <string>

#include "schema/base/terms.hpp"

namespace memtally {

class Database;

/// How and when a process ended.
struct Ending {
  bool exited = false;  ///< This is false if it was cut short by a signal, _exit or exec.
  std::optional<int> status{};
  std::optional<int> signal{};
  Time time = 0;
  bool detached = false;  ///< Only the recording has ended, and the process runs on.
};

void store_ending(Database& database, const Ending& ending);
/// Attaches a notice to every process in the database.
void store_notice(Database& database, const std::string& message, bool is_gap);

}  // namespace memtally
