// A mark is an empty file that stands for a process whose recording is missing, so that a report on the rest
// of the job is not taken for complete. All its information is in its name, because an empty file can be made
// even on a full disk.
#pragma once

#include <cstdint>
#include <string>

#include "schema/base/file.hpp"

namespace memtally {

inline constexpr const char* unrecorded_extension = ".unrecorded";

/// Returns the path of the mark for a process that could not make its recording.
Path no_room_mark(const Path& database, std::int64_t pid);
/// Returns the path of the mark for a process whose recording was deleted before its job had ended.
Path deletion_mark(const Path& database, std::int64_t pid);

/// Returns false if the mark cannot be made. It never creates the folder.
bool leave_mark(const Path& mark);
/// Returns the warning that a report gives for a mark.
std::string explain_mark(const Path& mark);

}  // namespace memtally
