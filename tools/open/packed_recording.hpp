// Looks into the archives that zlib can read: gzip, and tar with or without it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "schema/base/file.hpp"

namespace memtally {

/// Returns the name of the first file in a zip or tar archive, which may be gzipped. It is empty for any
/// other file.
Path first_member_of(const Path& archive);

/// Returns the recording ids in a gzipped file, or in the first file of a tar archive. The list is empty if
/// that file is no recording, and there is no list if the archive cannot be read.
std::optional<std::vector<std::string>> recording_ids_packed_in(const Path& archive);

}  // namespace memtally
