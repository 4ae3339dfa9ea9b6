// Moves footprints to and from the database.
#pragma once

#include "schema/store/ledger_store.hpp"

namespace memtally {

/// Values of FootprintPart.moment. A positive one is the order of a failure.
inline constexpr std::int64_t moment_of_peak = -1;
inline constexpr std::int64_t moment_of_end = 0;

/// Writes what has changed since Ledger::forget_changes().
void store_footprints(Database& database, const LedgerState& state, const RowContext& context);
/// The live blocks must be loaded already.
void load_footprints(Database& database, LedgerState& state);

}  // namespace memtally
