// Moves named ranges to and from the database.
#pragma once

#include "schema/store/ledger_store.hpp"

namespace memtally {

void store_ranges(Database& database, const Ranges& ranges, const RowContext& context);
Ranges load_ranges(Database& database);
/// Loads one process's range names, with their figures.
std::map<TextId, RangeName> load_range_names(Database& database, std::int64_t process_key);

}  // namespace memtally
