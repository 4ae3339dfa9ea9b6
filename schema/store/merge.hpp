#pragma once

#include <vector>

#include "schema/base/sqlite.hpp"

namespace memtally {

/// Adds these processes of a finished recording to `target`, which must not have them yet.
void merge_into(Database& target, const Path& source, const std::vector<std::int64_t>& process_keys);

/// Copies all of `source` but the rows of blocks, ranges and launches into an empty database, in one short
/// read.
void copy_summaries(Database& target, const Path& source);

}  // namespace memtally
