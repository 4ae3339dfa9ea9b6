// The recording options, which the command passes to the library as MEMTALLY_* variables.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "schema/base/process.hpp"

namespace memtally {

inline constexpr std::uint64_t default_max_size = std::uint64_t{1} << 30U;
inline constexpr std::uint64_t default_ring_size = std::uint64_t{16} << 20U;

/// Reads a size as people type it: 512, 8G, 8GiB, 1.5 GB, 512mib. K, M, G, T and KiB and so on count in
/// 1024s; KB and so on in 1000s. Throws, with the reason, on anything else.
std::uint64_t parse_size(std::string_view text);

/// Returns a note for the user if a size is a small number with no unit, such as 500.
std::optional<std::string> missing_unit_note(std::string_view text);

/// Reads a length of time: 12.5, 12.5s, 800ms, 3min, 1.5h, 1m30s, 1:30 (90 s) or 1:30h (90 min). Throws, with
/// the reason, on anything else.
Time parse_time(std::string_view text);

enum class CaptureWay : std::uint8_t { cupti, direct };

/// Returns the way that MEMTALLY_CAPTURE names, or nothing if it is not set. Throws if it names none.
std::optional<CaptureWay> chosen_capture();

/// Returns whether a variable is set to something other than 0, false, no or off.
bool environment_flag(const char* name);

/// Replaces %p with the pid, %h with the host, %r with the rank (0 without a launcher), %i with a random
/// id and %% with %.
std::string expand_output_pattern(std::string_view pattern, const ProcessIdentity& process);
/// Returns a pattern that expands to exactly `text`.
std::string escape_output_pattern(std::string_view text);

}  // namespace memtally
