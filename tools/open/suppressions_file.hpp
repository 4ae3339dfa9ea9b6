#pragma once

#include <vector>

#include "schema/base/file.hpp"
#include "tools/analysis/suppressions.hpp"

namespace memtally {

/// Reads a file in UTF-8, or in UTF-16 with a byte order mark. An error names the file and the cause.
std::vector<Suppression> read_suppressions(const Path& file);

}  // namespace memtally
