// The recording options, which the command passes to the library as MEMTALLY_* variables.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "schema/file.hpp"
#include "schema/process.hpp"

namespace memtally {

inline constexpr std::uint64_t default_max_size = std::uint64_t{1} << 30U;
inline constexpr std::uint64_t default_ring_size = std::uint64_t{16} << 20U;

/// Reads a size as people type it: 512, 8G, 8GiB, 1.5 GB, 512mib. K, M, G, T and KiB and so on count in
/// 1024s; KB and so on in 1000s. Throws, with the reason, on anything else.
std::uint64_t parse_size(std::string_view text);

/// Reads a length of time: 12.5, 12.5s, 800ms, 3min, 1.5h or 1:30. Throws like the above.
Time parse_time(std::string_view text);

/// Whether a variable is set to something other than 0, false, no or off.
bool environment_flag(const char* name);

/// Whether a variable's value names this library, from whichever installation.
inline bool names_memtally(std::string_view value) {
  return value.find("libmemtally") != std::string_view::npos;
}

/// PYTHONPATH with the folder beside this library that hooks CuPy; none if it is there, or cannot be spelled.
std::optional<std::string> python_path_with_hook(const Path& library);

/// The tool that an executable belongs to, if it is one that starts programs with an injection of its own.
/// Its helpers have many names, so they are also known by the library that lies beside them.
std::optional<std::string> rival_tool(const Path& executable);
/// The reason to give the user.
std::string displaced_by(const std::string& tool);

/// Replaces %p with the pid, %h with the host, %r with the rank (0 without a launcher), %i with a random
/// id and %% with %.
std::string expand_output_pattern(std::string_view pattern, const ProcessIdentity& process);
/// A pattern that expands to exactly `text`.
std::string escape_output_pattern(std::string_view text);

}  // namespace memtally
