// Moves footprints to and from the database.
#pragma once

#include "schema/store/ledger_store.hpp"

namespace memtally {

/// Writes what has changed since Ledger::forget_changes().
void store_footprints(Database& database, const LedgerState& state, const RowContext& context);
/// The live blocks must be loaded already.
void load_footprints(Database& database, LedgerState& state);

}  // namespace memtally
