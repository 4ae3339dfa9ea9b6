#pragma once

#include <vector>

#include "schema/base/sqlite.hpp"

namespace memtally {

/// Adds these processes of a settled recording to `target`, which must not have them yet.
void merge_into(Database& target, const Path& source, const std::vector<std::int64_t>& process_keys);

/// Fills an empty database with all of `source` that does not cost by events, in one short read.
void copy_summaries(Database& target, const Path& source);

}  // namespace memtally
