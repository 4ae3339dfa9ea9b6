#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/base/file.hpp"
#include "schema/base/terms.hpp"

namespace memtally {

/// Returns nanoseconds since the Unix epoch, from a clock that never steps back.
Time now();

/// Describes the process that a recording is about.
struct ProcessIdentity {
  /// This random id ties a ring to its database, and reveals a process that is given twice.
  std::string recording_id;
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
/// Returns the executable of this process, or an empty path if /proc is not mounted.
Path own_executable();

std::string host_name();
/// Returns an id for this boot of this machine. Containers on one machine share it.
std::string boot_id();
/// Returns when a process started, in clock ticks since boot, or an empty string if it is gone. This tells a
/// process from a later one that got the same pid.
std::string process_start_ticks(std::int64_t pid);
/// Returns an id for this process's pid namespace. A pid means the same only within one namespace.
std::string pid_namespace();

std::string shell_quoted(const std::vector<std::string>& arguments);
std::string program_name(const std::vector<std::string>& arguments);
/// Returns the variable's value, or an empty string if it is not set.
std::string environment(const char* name);
/// Makes environment() give these values, and leaves the real variables alone, which other threads may be
/// reading. It may be called only once.
void override_environment(std::map<std::string, std::string> variables);

}  // namespace memtally
