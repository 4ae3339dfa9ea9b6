#pragma once

#include "schema/sqlite.hpp"

namespace memtally {

/// Adds the processes of a settled recording to `target`, unless it has them already.
void merge_into(Database& target, const Path& source);

}  // namespace memtally
