// How the library gets into a program, and which tools get in its way. The command and the library must
// agree.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "schema/base/file.hpp"

namespace memtally {

/// Whether a variable's value names this library, from whichever installation.
inline bool names_memtally(std::string_view value) {
  return value.find("libmemtally") != std::string_view::npos;
}

/// A colon ends an entry, and cannot be escaped.
inline bool fits_python_path(std::string_view path) { return path.find(':') == std::string_view::npos; }

/// PYTHONPATH with the folder beside this library that hooks CuPy; none if it is there, or cannot be spelled.
std::optional<std::string> python_path_with_hook(const Path& library);

/// The tool that an executable belongs to, if it is one that starts programs with an injection of its own.
/// Its helpers have many names, so they are also known by the library that lies beside them.
std::optional<std::string> rival_tool(const Path& executable);
/// The reason to give the user.
std::string displaced_by(const std::string& tool);

}  // namespace memtally
