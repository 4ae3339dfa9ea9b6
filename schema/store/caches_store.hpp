// Moves the in-use layer's state to and from the database.
#pragma once

#include "schema/store/ledger_store.hpp"

namespace memtally {

void store_caches(Database& database, const Caches& caches, RowContext& context);
Caches load_caches(Database& database);

}  // namespace memtally
