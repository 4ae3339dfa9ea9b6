#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/base/file.hpp"
#include "schema/base/terms.hpp"

namespace memtally {

/// Nanoseconds since the Unix epoch, from a clock that never steps back.
Time now();

/// Who made a recording.
struct ProcessIdentity {
  std::string recording_id;  ///< Random. Ties a ring to its database, and shows a file that is given twice.
  std::int64_t pid = 0;
  std::string host;
  std::optional<std::int64_t> rank;
  std::string program;  ///< A short name: the executable's, or the script's under Python.
  std::string command;  ///< Quoted for a shell, with its secrets masked.
  Time start = 0;
  Time recording_start = 0;
  std::string made_by{};  ///< The other tool whose file this was read from, if any.
  /// How many ranks its launcher started in all, and how many of them on this host.
  std::optional<std::int64_t> world_size{};
  std::optional<std::int64_t> local_world_size{};
};

ProcessIdentity identify_this_process();
/// The file that this process runs; empty without /proc.
Path own_executable();

std::string host_name();
/// Names this boot of this machine. Containers on one machine share it.
std::string boot_id();
/// A text that is the same for as long as `pid` is one living process, and empty once it is gone.
std::string process_start_ticks(std::int64_t pid);
/// Names the set of pids that this process sees.
std::string pid_namespace();

std::string shell_quoted(const std::vector<std::string>& arguments);
std::string program_name(const std::vector<std::string>& arguments);
/// The variable's value; empty when it is not set.
std::string environment(const char* name);

}  // namespace memtally
