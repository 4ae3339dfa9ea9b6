// Finds the recordings in a folder, and the signs of recordings that it lacks.
#pragma once

#include <string>
#include <vector>

#include "schema/base/file.hpp"

namespace memtally {

inline constexpr const char* parts_extension = ".parts";
inline constexpr const char* earlier_extension = ".earlier";
/// A rank that never used CUDA leaves a note with this extension.
inline constexpr const char* idle_extension = ".no-cuda";

/// Returns the folder in which `memtally run` keeps each process's file until the job ends.
inline Path parts_folder(const Path& output) { return with_suffix(output, parts_extension); }
/// Returns where `memtally run --force` keeps the recording that it replaces, until there is a new one.
inline Path earlier_path(const Path& output) { return with_suffix(output, earlier_extension); }

/// Returns the entries of a folder that are not hidden, sorted by name. Throws if it cannot be read.
std::vector<std::filesystem::directory_entry> entries_of(const Path& folder);

/// Returns the recordings in a folder and in the parts folders within it, sorted by name.
std::vector<Path> recordings_in(const Path& folder);
/// Returns the marks of missing recordings in the same places. See schema/base/marks.hpp.
std::vector<Path> marks_in(const Path& folder);

/// Returns whether a `memtally run` is at work on this output, or in this folder.
bool is_being_run(const Path& argument);

/// A recording that seems to belong to a folder, but is not read with it.
struct UnreadRecording {
  Path name;                   ///< The name that the recording would have if it were readable.
  std::string problem;         ///< What keeps it from being read, as the rest of a sentence about that name.
  std::string recording_id{};  ///< Empty where it is not known.
  Path archive{};              ///< The file in which it is packed, if it is.
};

/// Returns the recordings that are compressed, behind a dangling link or in a subfolder, or of which only
/// side files are left. Logs, notes and other files do not count.
std::vector<UnreadRecording> unread_recordings_in(const Path& folder);

}  // namespace memtally
