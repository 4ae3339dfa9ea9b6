// Moves footprints to and from the database.
#pragma once

#include <string_view>

#include "schema/ledger_store.hpp"

namespace memtally {

/// Values of FootprintPart.moment. A positive one is the order of a failure.
inline constexpr std::int64_t moment_of_peak = -1;
inline constexpr std::int64_t moment_of_end = 0;

// As the tables and the JSON spell them.
std::string_view name_of(PartKind kind);
std::string_view name_of(Source source);
std::string_view name_of(Purpose purpose);
// A name from a later release reads as the vaguest of these.
PartKind part_kind_named(std::string_view name);
Source source_named(std::string_view name);
Purpose purpose_named(std::string_view name);

/// Writes what has changed since Ledger::forget_changes().
void store_footprints(Database& database, const LedgerState& state, const RowContext& context);
/// The live blocks must be loaded already.
void load_footprints(Database& database, LedgerState& state);

}  // namespace memtally
