#pragma once

#include <vector>

#include "schema/sqlite.hpp"

namespace memtally {

/// Adds these processes of a settled recording to `target`, which must not have them yet.
void merge_into(Database& target, const Path& source, const std::vector<std::int64_t>& process_keys);

}  // namespace memtally
