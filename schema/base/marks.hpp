// Empty files that stand for a process whose recording is missing, so that the rest of its job does not pass
// for all of it. A mark's name says everything, because an empty file fits even on a full disk.
#pragma once

#include <cstdint>
#include <string>

#include "schema/base/file.hpp"

namespace memtally {

inline constexpr const char* unrecorded_extension = ".unrecorded";

/// The mark of a process that could not make its recording.
Path no_room_mark(const Path& database, std::int64_t pid);
/// The mark of a process whose recording was deleted before its job had ended.
Path deletion_mark(const Path& database, std::int64_t pid);

/// False if the mark cannot be made. Its folder is never created.
bool leave_mark(const Path& mark);
/// What a mark means, as a report says it.
std::string explain_mark(const Path& mark);

}  // namespace memtally
