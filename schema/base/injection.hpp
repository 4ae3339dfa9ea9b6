// How the library gets into a program, and which tools get in its way. The command and the library must
// agree.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "schema/base/file.hpp"

namespace memtally {

/// While the Python module waits for CUDA to start, it sets the driver's variable for its own process. This
/// one then holds that pid, so that the children who inherit both are not recorded.
inline constexpr const char* only_pid_variable = "MEMTALLY_ONLY_PID";

/// Returns whether a variable's value names libmemtally.so, of any installation.
inline bool names_memtally(std::string_view value) {
  return value.find("libmemtally") != std::string_view::npos;
}

/// A path with a colon cannot be in PYTHONPATH, where a colon ends an entry and has no escape.
inline bool fits_python_path(std::string_view path) { return path.find(':') == std::string_view::npos; }

/// Returns PYTHONPATH with the folder of our Python hooks, which lies beside `library`, put in front. Returns
/// nothing if that folder is first already, is missing, or has a colon in its path.
std::optional<std::string> python_path_with_hook(const Path& library);

/// Returns the variables that make Kokkos load memtally's tool ahead of any that the user has set. There are
/// none if that has been done.
std::map<std::string, std::string> kokkos_variables(const Path& library);

/// Returns the path of the small library, beside `library`, that is preloaded for direct capture.
Path direct_capture_library(const Path& library);

/// Returns the name of the CUDA tool that an executable belongs to, if that tool replaces our injection with
/// its own. Such tools have helpers of many names, which are recognised by the library beside them.
std::optional<std::string> rival_tool(const Path& executable);
/// Returns the name of such a tool if it has started this process.
std::optional<std::string> enclosing_rival();
/// Returns the message that tells the user why such a tool and memtally cannot run together.
std::string displaced_by(const std::string& tool);

}  // namespace memtally
